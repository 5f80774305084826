//! `spanwatch export`: sessions as Markdown, OTLP or a Perfetto trace.

use std::path::Path;

use anyhow::{Result, ensure};
use spanwatch_ingest::Bodies;
use spanwatch_model::Session;
use spanwatch_ui::figures;

use super::chosen;
use crate::cli::ExportArgs;
use crate::engine::{Engine, now};
use crate::export::{Disclosure, Export};
use crate::output;

pub fn run(args: &ExportArgs) -> Result<()> {
    if let Some(output) = &args.output {
        let is_output = |input: &Path| {
            input.canonicalize().is_ok_and(|input| output.canonicalize().is_ok_and(|output| input == output))
        };
        ensure!(
            !args.paths.iter().any(|input| is_output(input)),
            "{} is being read, so it is not replaced.",
            output.display()
        );
    }
    let engine = Engine::load(&args.paths, Bodies::new(Some(Bodies::DEFAULT_CAP), None))?;
    let snapshot = engine.snapshot();
    let sessions: Vec<&Session> = chosen(&snapshot, args.session.as_deref())?.into_iter().map(|s| &**s).collect();
    let disclosure = match (args.no_content, args.no_mask) {
        (true, _) => Disclosure::NoContent,
        (_, true) => Disclosure::Everything,
        _ => Disclosure::Masked,
    };
    let export = Export { sessions: &sessions, bodies: &*engine.bodies, format: args.format, disclosure, now: now() };
    let masked = match &args.output {
        Some(path) => export.save(path, args.force)?,
        None => export.write(&mut output::stdout())?,
    };
    if masked > 0 {
        output::warn(&format!(
            "Masked {}. Patterns can miss one, so read it before you share it.",
            figures::plural(masked, "secret")
        ));
    }
    output::warn_of_damage(&snapshot.intake);
    Ok(())
}

//! `spanwatch export`: sessions as Markdown, OTLP or a Perfetto trace.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use spanwatch_ingest::api::now;
use spanwatch_ingest::storage::Bodies;
use spanwatch_ingest::transport::files::check_path;
use spanwatch_model::Session;
use spanwatch_report::export::{Disclosure, Export, IfExists};
use spanwatch_report::figures;

use super::sessions::chosen;
use crate::cli::ExportArgs;
use crate::load::load;
use crate::output;
use crate::registry::provider_of;
use crate::registry::registry;

pub fn run(args: &ExportArgs) -> Result<()> {
    if let Some(output) = &args.output {
        ensure!(
            !is_input(output, &args.paths),
            "{} is being read, so it is not replaced.",
            output.display()
        );
    }
    let engine = load(&args.paths, Bodies::new(Some(Bodies::DEFAULT_CAP), None))?;
    let snapshot = engine.snapshot();
    let sessions: Vec<&Session> =
        chosen(&snapshot, args.session.as_deref())?.into_iter().map(AsRef::as_ref).collect();
    let disclosure = if args.no_content {
        Disclosure::NoContent
    } else if args.no_mask {
        Disclosure::Everything
    } else {
        Disclosure::Masked
    };
    let if_exists = if args.force { IfExists::Replace } else { IfExists::Refuse };
    let export = Export {
        provider_of,
        sessions: &sessions,
        bodies: &*engine.bodies,
        format: args.format,
        disclosure,
        now: now(),
    };
    let masked = match &args.output {
        Some(path) => export.save(path, if_exists)?,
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

/// Whether a file is one of the paths, or lies under one and is in a format that would be read.
fn is_input(file: &Path, paths: &[PathBuf]) -> bool {
    let Ok(file) = file.canonicalize() else { return false };
    for path in paths {
        let Ok(path) = path.canonicalize() else { continue };
        if file == path || (file.starts_with(&path) && check_path(&file, registry()).is_ok()) {
            return true;
        }
    }
    false
}

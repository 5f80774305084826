//! `spanwatch export`: sessions as Markdown, HTML, OTLP or a Perfetto trace.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use spanwatch_ingest::api::{now, tools};
use spanwatch_ingest::storage::Bodies;
use spanwatch_ingest::transport::files::check_path;
use spanwatch_model::Session;
use spanwatch_report::export::{Disclosure, Excerpt, Export, ExportFormat, IfExists, TurnRange};
use spanwatch_report::figures;

use super::sessions::chosen;
use crate::cli::ExportArgs;
use crate::load::load;
use crate::output;
use crate::registry::provider_of;
use crate::registry::registry;

pub fn run(args: &ExportArgs) -> Result<()> {
    let format = format(args)?;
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
    let home = std::env::home_dir();
    let export = Export {
        provider_of,
        read_input: tools::parse,
        excerpts: &excerpts(&sessions, args.turns)?,
        home: home.as_deref(),
        bodies: &*engine.bodies,
        format,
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

fn format(args: &ExportArgs) -> Result<ExportFormat> {
    if !args.brief {
        return Ok(args.format);
    }
    ensure!(
        matches!(args.format, ExportFormat::Markdown | ExportFormat::Brief),
        "--brief writes Markdown, so it does not go with --format {}.",
        args.format.name()
    );
    Ok(ExportFormat::Brief)
}

fn excerpts<'a>(sessions: &[&'a Session], turns: Option<TurnRange>) -> Result<Vec<Excerpt<'a>>> {
    let Some(range) = turns else {
        return Ok(sessions.iter().map(|session| Excerpt::whole(session)).collect());
    };
    let [session] = sessions else {
        bail!(
            "--turns needs one session, and there are {}. Pick one with --session; \
             `spanwatch summary` lists them.",
            sessions.len()
        );
    };
    Ok(vec![Excerpt::new(session, range)?])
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

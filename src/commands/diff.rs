//! `spanwatch diff`: two runs compared, on the screen or as plain text. Two eval runs are
//! compared eval by eval.

use std::io::{IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result};
use spanwatch_ingest::api::now;
use spanwatch_ingest::storage::Bodies;
use spanwatch_report::comparison::{Comparison, Side};
use spanwatch_ui::pages::diff::Diff;

use super::evals::{self, Results};
use super::sessions::chosen;
use crate::cli::{DiffArgs, ViewArgs};
use crate::load::load;
use crate::viewer::Inputs;
use crate::{output, viewer};

pub fn run(args: DiffArgs) -> Result<()> {
    // A pipe can be read only once.
    let are_on_disk = [&args.a, &args.b].iter().all(|path| path.is_dir() || path.is_file());
    if args.sessions.is_empty()
        && are_on_disk
        && let Ok(before) = Results::list(&args.a)
        && let Ok(mut after) = Results::list(&args.b)
        && (before.has_several_attempts() || after.has_several_attempts())
    {
        return evals::print_difference(&before, &mut after);
    }
    let sides = [side(&args.a, args.sessions.first())?, side(&args.b, args.sessions.get(1))?];
    if std::io::stdout().is_terminal() {
        let view = ViewArgs { look: args.look, ..ViewArgs::default() };
        return viewer::run(Inputs::Bundled(&[]), &view, |app| {
            app.open_page(Box::new(Diff::alone(sides)))
        });
    }
    let mut out = output::stdout();
    Comparison::of(sides, now()).write(&mut out)?;
    Ok(out.flush()?)
}

/// Each run gets a model of its own, or two with the same ids would merge.
fn side(path: &Path, id: Option<&String>) -> Result<Side> {
    let engine = load(&[path.to_owned()], Bodies::new(Some(Bodies::DEFAULT_CAP), None))?;
    let snapshot = engine.snapshot();
    output::warn_of_damage(&snapshot.intake);
    let sessions =
        chosen(&snapshot, id.map(String::as_str)).with_context(|| path.display().to_string())?;
    let session = sessions[sessions.len() - 1].clone();
    let mut name = path.display().to_string();
    if sessions.len() > 1 {
        let count = sessions.len();
        output::warn(&format!(
            "{name} holds {count} sessions, so the newest is compared. --sessions picks another."
        ));
    }
    if sessions.len() > 1 || id.is_some() {
        name = format!("{name} ({})", session.id());
    }
    Ok(Side { name, session, bodies: engine.bodies.clone() })
}

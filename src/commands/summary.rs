//! `spanwatch summary`: totals by session, as a table or as JSON.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use jiff::tz::TimeZone;
use spanwatch_ingest::api::now;
use spanwatch_ingest::storage::Bodies;
use spanwatch_model::Session;
use spanwatch_report::json;
use spanwatch_report::summary::{Detail, Summary};
use spanwatch_store::{Engine, Memory};

use super::sessions::conversations;
use crate::cli::SummaryArgs;
use crate::load::load_into;
use crate::output;
use crate::registry::registry;

pub fn run(args: &SummaryArgs) -> Result<()> {
    let detail = if args.steps { Detail::Steps } else { Detail::Totals };
    let engine = load_into(engine_for(detail), &args.paths)?;
    let snapshot = engine.snapshot();
    let sessions: Vec<&Session> = conversations(&snapshot).into_iter().map(AsRef::as_ref).collect();
    let summary = Summary { sessions: &sessions, intake: &snapshot.intake, detail, now: now() };
    if args.json {
        output::print_json(&json::Summary::new(&summary, &*engine.bodies))?;
    } else {
        let mut out = output::stdout();
        summary.write(&TimeZone::system(), &mut out)?;
        out.flush()?;
    }
    // The process is about to end, and freeing a large model node by node takes longer than
    // printing it.
    std::mem::forget((engine, snapshot));
    Ok(())
}

/// Totals need neither the texts nor the trees to be kept.
fn engine_for(detail: Detail) -> Arc<Engine> {
    match detail {
        Detail::Steps => Engine::new(registry(), Bodies::new(Some(Bodies::DEFAULT_CAP), None)),
        Detail::Totals => {
            let engine = Engine::new(registry(), Bodies::new(None, None));
            engine.limit_memory(Memory::for_totals());
            engine
        }
    }
}

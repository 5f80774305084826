//! `spanwatch summary`: totals by session, as a table or as JSON.

use std::io::Write;

use anyhow::Result;
use jiff::tz::TimeZone;
use spanwatch_ingest::api::now;
use spanwatch_report::json;
use spanwatch_report::summary::{self, Summary};
use spanwatch_store::Collection;

use crate::cli::SummaryArgs;
use crate::load::collect;
use crate::output;

pub fn run(args: &SummaryArgs) -> Result<()> {
    let collection = collect(&args.paths)?;
    let Collection { sessions, intake, .. } = &collection;
    let digests = Vec::from_iter(sessions.iter().map(|session| &session.digest));
    let summary = Summary { sessions: &digests, intake };
    let detailed = if args.steps { Vec::from_iter(sessions) } else { Vec::new() };
    if args.json {
        let steps = collection.visit(&detailed, |session, bodies| {
            (session.key(), json::Steps::new(session, bodies, now()))
        });
        output::print_json(&json::Summary::new(&summary, steps.into_iter().collect()))?;
    } else {
        let steps = collection
            .visit(&detailed, |session, _| (session.key(), summary::steps_text(session, now())));
        let mut out = output::stdout();
        summary.write(&steps.into_iter().collect(), &TimeZone::system(), &mut out)?;
        out.flush()?;
    }
    // The process is about to end, and freeing a large model node by node takes longer than
    // printing it.
    std::mem::forget(collection);
    Ok(())
}

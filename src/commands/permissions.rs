//! `spanwatch permissions`: which prompts keep interrupting, and the rule that would end each.

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use spanwatch_ingest::api::now;
use spanwatch_model::Time;
use spanwatch_model::permissions::{Extent, Interruptions};
use spanwatch_report::{json, permissions};
use spanwatch_store::permissions::{is_worth_reading, log};

use crate::cli::PermissionsArgs;
use crate::load::collect;
use crate::output;
use crate::registry::registry;

const WIDTH: usize = 100;

pub fn run(args: &PermissionsArgs) -> Result<()> {
    let now = now();
    let since = args.since.as_deref().map_or(Ok(Time::MIN), |since| start(since, now))?;
    let collection = collect(&args.paths)?;
    // Sessions from before `since` are read too, for what was denied in them.
    let mut sessions = Vec::from_iter(&collection.sessions);
    sessions.retain(|session| is_worth_reading(session, Extent::Everything));
    let logs = collection.visit(&sessions, |session, bodies| {
        log(session, bodies, registry(), Extent::Everything, now)
    });
    let interruptions = Interruptions::new(&logs, &(since..));
    if args.json {
        output::print_json(&json::Permissions::new(&interruptions))?;
    } else {
        output::print(permissions::sheet(&interruptions, WIDTH).to_text().as_bytes())?;
    }
    output::warn_of_damage(&collection.intake);
    Ok(())
}

/// The local midnight of a date, or of the first of the last so many days.
fn start(since: &str, now: Time) -> Result<Time> {
    let zone = TimeZone::system();
    if let Some(Ok(days @ 1..)) = since.strip_suffix('d').map(str::parse::<u16>) {
        return Ok(permissions::start_of_day(now, days - 1, &zone));
    }
    let date = since.parse().ok().context("write --since like `7d` or `2026-11-05`")?;
    Ok(permissions::midnight(date, &zone))
}

//! `spanwatch permissions`: which prompts keep interrupting, and the rule that would end each.

use anyhow::Result;
use jiff::tz::TimeZone;
use spanwatch_ingest::api::now;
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
    let period = args.period.resolve(&TimeZone::system())?;
    let collection = collect(&args.paths)?;
    // Sessions from outside the period are read too, for what was denied in them.
    let mut sessions = Vec::from_iter(&collection.sessions);
    sessions.retain(|session| is_worth_reading(session, Extent::Everything));
    let logs = collection.visit(&sessions, |session, bodies| {
        log(session, bodies, registry(), Extent::Everything, now)
    });
    let interruptions = Interruptions::new(&logs, &period.times());
    if args.json {
        output::print_json(&json::Permissions::new(&interruptions))?;
    } else {
        output::print(permissions::sheet(&interruptions, WIDTH).to_text().as_bytes())?;
    }
    output::warn_of_damage(&collection.intake);
    Ok(())
}

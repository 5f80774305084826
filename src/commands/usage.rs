//! `spanwatch usage`: tokens and cost over a period.

use anyhow::Result;
use jiff::tz::TimeZone;
use spanwatch_report::json;
use spanwatch_report::short_ids::ShortIds;
use spanwatch_report::usage::{Names, Spender, Usage};
use spanwatch_store::projects::Projects;

use crate::cli::UsageArgs;
use crate::load::collect;
use crate::output;

pub fn run(args: &UsageArgs) -> Result<()> {
    let zone = TimeZone::system();
    let period = args.period.resolve(&zone)?;
    let collection = collect(&args.paths)?;
    let mut projects = Projects::new(std::env::home_dir());
    let mut spenders = Vec::new();
    for session in &collection.sessions {
        let project = session.digest.cwd.as_deref().map(|cwd| projects.of(cwd));
        spenders.push(Spender { session: &session.digest, project });
    }
    let usage = Usage::new(&spenders, args.by, period, &zone);
    if args.json {
        output::print_json(&json::Usage::new(&usage))?;
    } else {
        let home = output::home();
        let ids = ShortIds::among(spenders.iter().map(|spender| spender.session));
        let table = usage.to_text(output::width(), &Names { ids, home: home.as_deref() });
        output::print(table.as_bytes())?;
    }
    output::warn_of_damage(&collection.intake);
    Ok(())
}

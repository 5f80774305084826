//! `spanwatch doctor`: what is missing, why, and the fix.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};
use spanwatch_ingest::api::now;
use spanwatch_ingest::storage::Bodies;
use spanwatch_model::{Diagnosis, Gap, Intake, Session};
use spanwatch_report::doctor;
use spanwatch_report::sheet::Sheet;

use super::conversations;
use crate::cli::DoctorArgs;
use crate::load::load;
use crate::output;
use crate::setup::check::Check;

const WIDTH: usize = 100;

pub fn run(args: &DoctorArgs) -> Result<ExitCode> {
    let snapshot = load(&args.paths, Bodies::new(None, None))?.snapshot();
    let sessions = conversations(&snapshot);
    let diagnoses: Vec<(&Session, Diagnosis)> =
        sessions.iter().map(|session| (&***session, session.diagnose(now()))).collect();
    let own = diagnoses.iter().flat_map(|(session, diagnosis)| {
        diagnosis.gaps.iter().map(|gap| (Some(session.id()), gap.clone()))
    });
    let gaps: Vec<(Option<String>, Gap)> =
        own.chain(snapshot.intake.gaps().map(|gap| (None, gap))).collect();
    let setup = args.paths.is_empty().then(|| Check::run(args.listen.as_ref()));
    if args.json {
        output::print_json(&json!({
            "version": 1,
            "gaps": gaps.iter().map(|(session, gap)| gap_json(session.as_deref(), gap)).collect::<Value>(),
            "setup": setup.as_ref().map(Check::json),
            "sessions": diagnoses.iter().map(|(session, diagnosis)| session_json(session, diagnosis)).collect::<Value>(),
            "skipped": output::skipped_json(&snapshot.intake),
        }))?;
    } else {
        print(&diagnoses, &snapshot.intake, setup.as_ref(), args.settings)?;
    }
    let is_fatal = |gap: &Gap| {
        gap.filled_from.is_none() && args.fail_on.iter().any(|field| field == gap.field.name())
    };
    Ok(if gaps.iter().any(|(_, gap)| is_fatal(gap)) {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

fn print(
    diagnoses: &[(&Session, Diagnosis)],
    intake: &Intake,
    setup: Option<&Check>,
    as_settings: bool,
) -> Result<()> {
    let mut report = Sheet::new(WIDTH);
    for (session, diagnosis) in diagnoses {
        let (agent, title) =
            (session.about.agent.get().unwrap_or("?"), session.title().unwrap_or_default());
        report.heading(&format!("== {agent} {} {title}", session.id()));
        report.session(session, diagnosis, &doctor::fixes(session, diagnosis, as_settings));
    }
    if diagnoses.is_empty() {
        report.heading("No sessions.");
    }
    report.problems(intake);
    setup.into_iter().for_each(|setup| setup.report(&mut report));
    let mut out = output::stdout();
    write!(out, "{}", report.to_text())?;
    Ok(out.flush()?)
}

fn session_json(session: &Session, diagnosis: &Diagnosis) -> Value {
    let coverage = diagnosis.coverage.iter().map(|((field, channel), cell)| {
        json!({
            "field": field.name(), "channel": channel.name(),
            "present": cell.present, "filled": cell.filled, "truncated": cell.truncated, "redacted": cell.redacted, "absent": cell.absent,
        })
    });
    let totals = diagnosis.totals.iter().map(|totals| {
        json!({
            "channel": totals.channel.name(), "llm_requests": totals.requests, "tool_calls": totals.calls,
            "tokens": output::tokens_json(&totals.tokens),
            "differences": totals.differences.iter().map(|difference| difference.sentence.as_str()).collect::<Value>(),
        })
    });
    let switches = diagnosis
        .switches()
        .into_iter()
        .map(|switch| json!({"setting": switch.setting, "exposes": switch.exposes}));
    json!({
        "id": session.id(),
        "switches": switches.collect::<Value>(),
        "coverage": coverage.collect::<Value>(),
        "totals_by_channel": totals.collect::<Value>(),
    })
}

fn gap_json(session: Option<&str>, gap: &Gap) -> Value {
    json!({
        "session": session,
        "field": gap.field.name(),
        "cause": gap.cause.name(),
        "count": gap.count,
        "filled_from": gap.filled_from.map(|channel| channel.name()),
        "explanation": gap.explanation,
        "fix": gap.fix.iter().map(|switch| switch.setting).collect::<Value>(),
    })
}

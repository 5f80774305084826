//! `spanwatch doctor`: what is missing, why, and the fix.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};
use spanwatch_ingest::api::now;
use spanwatch_ingest::storage::Bodies;
use spanwatch_ingest::storage::journal::Journal;
use spanwatch_model::{Diagnosis, Gap, Session};
use spanwatch_report::sheet::Tone;
use spanwatch_report::{doctor, json, notices};
use spanwatch_store::Engine;

use super::sessions::conversations;
use crate::cli::DoctorArgs;
use crate::config::Config;
use crate::output;
use crate::setup::check::Check;

/// Of each agent's folder, and of the journal.
const NEWEST_FILES: usize = 6;
/// Of each agent. Fewer than the files, so that each has all of its channels.
const NEWEST_SESSIONS: usize = 3;
const ONLY_NEWEST: &str =
    "Only each agent's newest sessions were examined. `spanwatch doctor ID` examines any other.";

pub fn run(args: &DoctorArgs) -> Result<ExitCode> {
    let config = Config::load()?;
    let options = config.open_store();
    let engine = Engine::new(options.registry, Bodies::new(None, None));
    if args.paths.is_empty() {
        engine.read_newest(NEWEST_FILES, &options);
    } else {
        engine.read(&args.paths, &options)?;
    }
    let snapshot = engine.snapshot();
    let intake = &snapshot.intake;
    let mut sessions = conversations(&snapshot);
    if args.paths.is_empty() {
        keep_newest(&mut sessions);
    }
    let mut diagnoses: Vec<(&Session, Diagnosis)> = Vec::new();
    for session in sessions {
        diagnoses.push((session, session.diagnose(now())));
    }
    let setup = if args.paths.is_empty() { Some(Check::run(args.listen.as_ref())) } else { None };
    let printed = if args.json {
        let setup = setup.as_ref().map(Check::json);
        output::print_json(&json::Doctor::new(&diagnoses, intake, setup))
    } else {
        let mut sheet = doctor::sheet(&diagnoses, intake, args.settings);
        if let Some(setup) = &setup {
            setup.report(&mut sheet);
            let keeping = Journal::new(options.journal, config.retention()).keeping();
            sheet.heading("History");
            for sentence in [&notices::keeping(&keeping, output::home().as_deref()), ONLY_NEWEST] {
                sheet.say("· ".into(), sentence, Tone::Plain, None);
            }
        }
        output::print(sheet.to_text().as_bytes())
    };
    // A reader that has had enough must not turn a gap into a success.
    if let Err(error) = printed
        && !output::is_closed_pipe(&error)
    {
        return Err(error);
    }
    ensure!(
        args.fail_on.is_empty() || !diagnoses.is_empty(),
        "there is no session to examine, so --fail-on fails"
    );

    let is_fatal = |gap: &Gap| {
        gap.filled_from.is_none() && args.fail_on.iter().any(|field| field == gap.field.name())
    };
    let mut session_gaps = diagnoses.iter().flat_map(|(_, diagnosis)| &diagnosis.gaps);
    let fails = session_gaps.any(is_fatal) || intake.gaps().any(|gap| is_fatal(&gap));
    Ok(if fails { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// The order stays as it is.
fn keep_newest(sessions: &mut Vec<&Arc<Session>>) {
    let mut newest_first = sessions.clone();
    newest_first.sort_by_key(|session| Reverse(session.last()));
    let mut counts: HashMap<Option<&str>, usize> = HashMap::new();
    let mut kept = HashSet::new();
    for session in newest_first {
        let count = counts.entry(session.about.agent.get()).or_default();
        *count += 1;
        if *count <= NEWEST_SESSIONS {
            kept.insert(session.key());
        }
    }
    sessions.retain(|session| kept.contains(&session.key()));
}

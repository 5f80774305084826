//! `spanwatch doctor`: what is missing, why, and the fix.

use std::process::ExitCode;

use anyhow::Result;
use spanwatch_ingest::api::now;
use spanwatch_ingest::storage::Bodies;
use spanwatch_model::{Diagnosis, Gap, Session};
use spanwatch_report::{doctor, json};

use super::sessions::conversations;
use crate::cli::DoctorArgs;
use crate::load::load;
use crate::output;
use crate::setup::check::Check;

pub fn run(args: &DoctorArgs) -> Result<ExitCode> {
    let snapshot = load(&args.paths, Bodies::new(None, None))?.snapshot();
    let intake = &snapshot.intake;
    let mut diagnoses: Vec<(&Session, Diagnosis)> = Vec::new();
    for session in conversations(&snapshot) {
        diagnoses.push((session, session.diagnose(now())));
    }
    let setup = if args.paths.is_empty() { Some(Check::run(args.listen.as_ref())) } else { None };
    if args.json {
        let setup = setup.as_ref().map(Check::json);
        output::print_json(&json::Doctor::new(&diagnoses, intake, setup))?;
    } else {
        let mut sheet = doctor::sheet(&diagnoses, intake, args.settings);
        if let Some(setup) = &setup {
            setup.report(&mut sheet);
        }
        output::print(sheet.to_text().as_bytes())?;
    }

    let is_fatal = |gap: &Gap| {
        gap.filled_from.is_none() && args.fail_on.iter().any(|field| field == gap.field.name())
    };
    let mut session_gaps = diagnoses.iter().flat_map(|(_, diagnosis)| &diagnosis.gaps);
    let fails = session_gaps.any(is_fatal) || intake.gaps().any(|gap| is_fatal(&gap));
    Ok(if fails { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

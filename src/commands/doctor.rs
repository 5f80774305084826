//! `spanwatch doctor`: what is missing, why, and the fix.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};
use spanwatch_ingest::Bodies;
use spanwatch_model::Gap;

use super::conversations;
use crate::cli::DoctorArgs;
use crate::engine::{Engine, now};
use crate::output;

pub fn run(args: &DoctorArgs) -> Result<ExitCode> {
    let snapshot = Engine::load(&args.paths, Bodies::new(None, None))?.snapshot();
    let mut gaps = Vec::new();
    for session in conversations(&snapshot) {
        gaps.extend(session.diagnose(now()).gaps.iter().map(|gap| gap_json(Some(&session.id()), gap)));
    }
    output::print_json(&json!({"version": 1, "gaps": gaps}))?;
    Ok(ExitCode::SUCCESS)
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

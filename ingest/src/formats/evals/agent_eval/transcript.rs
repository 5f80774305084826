//! What the agent did in an attempt: from its own output if a reader knows that, or else from
//! agent-eval's rendering of it.

use std::path::Path;
use std::sync::{Arc, Mutex};

use spanwatch_model::{About, Batch, Evaluation, Key, Observation, Outcome, Rank, Ranked};

use crate::api::{Delivery, Inlet, Sink};
use crate::formats::evals::attempt::{self, AttemptLog, Round, Step, StepKind, Text};
use crate::formats::evals::values::time_in_name;
use crate::storage::lock;
use crate::transport::files::{Confined, Saved, name_of, read_alone};

pub const RAW: &str = "transcript-raw.jsonl";

pub fn emit(
    folder: &Path,
    evaluation: Evaluation,
    files: &Confined,
    inlet: &Inlet,
    out: &mut Sink<'_>,
) {
    let mut about = About::default();
    let raw = folder.join(RAW);
    if !read_raw(&raw, evaluation.attempt.session, files, inlet, out)
        && let Some(transcript) = files.json(&folder.join("transcript.json"), inlet)
    {
        about.agent = Ranked::new(Rank::Own, transcript.object().get("agent").str());
        let mut log = read_steps(&transcript, out);
        log.fallback_start = time_in_name(name_of(&files.root));
        attempt::emit(log, &evaluation, out);
    }
    attempt::conclude(evaluation, about, None, out);
}

/// Reads the agent's own output into the attempt's session. Returns whether any reader knew it.
fn read_raw(
    path: &Path,
    session: Key,
    files: &Confined,
    inlet: &Inlet,
    out: &mut Sink<'_>,
) -> bool {
    if path.symlink_metadata().is_err() {
        return false;
    }
    // The facts are held back, so that the session is never seen without its verdict.
    let held = Arc::new(Mutex::new(Batch::new()));
    let (shared, deliver) = (held.clone(), inlet.deliver.clone());
    let hold = move |mut delivery: Delivery| {
        if let Delivery::Reading(reading) = &mut delivery {
            lock(&shared).append(&mut reading.batch);
        }
        deliver(delivery);
    };
    // They are given another address below, so all are wanted whatever the inlet wants.
    let holding = Inlet::new(inlet.registry, inlet.bodies.clone(), hold);
    let read = files.resolve(path).and_then(|real| read_alone(&real, &holding));
    for (_, observation) in std::mem::take(&mut *lock(&held)) {
        if !matches!(observation, Observation::SameSession(_)) {
            out.observe(session, observation);
        }
    }
    read.unwrap_or_else(|error| {
        files.damaged(path, &format!("cannot be read: {error}"), inlet);
        false
    })
}

/// agent-eval's own form of a transcript, for the agents that have no reader. It has no call ids
/// and no tokens.
fn read_steps<'a>(transcript: &'a Saved, out: &mut Sink<'_>) -> AttemptLog<'a> {
    let mut log = AttemptLog { steps_file: Some(transcript), ..AttemptLog::default() };
    // A result does not always name its tool, but results come in the order of their calls. So
    // each is numbered, and its number serves as its id.
    let mut calls = 0_u64;
    let mut results = 0_u64;
    for record in transcript.object().get("events").items() {
        let event = record.object();
        let tool = event.get("tool").object();
        let mut text = event.get("content");
        let kind = match &*event.get("type").text() {
            "message" => match &*event.get("role").text() {
                "user" => {
                    let message = Text::whole(text);
                    log.rounds.push(Round { message, record, ..Round::default() });
                    continue;
                }
                "system" => StepKind::Other("system message".into()),
                _ => StepKind::Reply,
            },
            "thinking" => StepKind::Thinking,
            "error" => StepKind::Error,
            "tool_call" => {
                let id = calls.to_string().into();
                calls += 1;
                text = tool.get("args");
                StepKind::Call {
                    id,
                    name: tool.get("originalName").or(tool.get("name")).text(),
                    class: out.tools().class(&tool.get("name").text()),
                    starts_subagent: false,
                }
            }
            "tool_result" => {
                let id = results.to_string().into();
                results += 1;
                text = tool.get("result").or(text);
                let failed = tool.get("success").bool() == Some(false);
                let outcome = if failed { Outcome::Failed } else { Outcome::Completed };
                StepKind::Result { id, outcome }
            }
            other => {
                out.unknown("event", other);
                continue;
            }
        };
        log.push(Step { kind, text: Text::whole(text), record });
    }
    log
}

//! agent-eval's results: `<experiment>/<time>/<eval>/run-<n>/`. The agent's own transcript is read
//! by that agent's reader, and only the verdict comes from `result.json`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use spanwatch_model::{
    About, Attempt, EvalRun, Evaluation, Key, Observation, Outcome, Rank, Ranked, Role, RunState,
    Verdict,
};

use super::attempt::{self, AttemptLog, Round, Step, StepKind, Text};
use super::values::{excerpt, time_in_name};
use crate::api::{Delivery, Inlet, Reading, Results, Sink};
use crate::transport::files::{Confined, Saved, name_of, read_alone};

const RESULT: &str = "result.json";

struct AgentEval {
    /// Its root is the run's folder.
    files: Confined,
    scope: PathBuf,
    folders: FxHashMap<Key, PathBuf>,
}

pub fn open(path: &Path, named: &Path) -> Option<Box<dyn Results>> {
    if path != named && time_in_name(name_of(path)).is_none() {
        return None;
    }
    let real = path.canonicalize().ok()?;
    let scope = if real.is_dir() { &real } else { real.parent()? };
    let run = scope.ancestors().find(|above| time_in_name(name_of(above)).is_some())?;
    let results = AgentEval {
        files: Confined::new(run.into()),
        scope: scope.into(),
        folders: FxHashMap::default(),
    };
    let has_attempts = results.attempt_folders().next().is_some();
    if has_attempts { Some(Box::new(results)) } else { None }
}

fn number_of(folder: &Path) -> Option<u32> {
    name_of(folder).strip_prefix("run-")?.parse().ok()
}

impl AgentEval {
    fn attempt_folders(&self) -> impl Iterator<Item = PathBuf> + use<> {
        // An attempt can hold a copy of its whole project, so the search stops at its folder.
        let is_outside_attempts =
            |entry: &walkdir::DirEntry| entry.path().parent().and_then(number_of).is_none();
        let entries =
            walkdir::WalkDir::new(&self.scope).max_depth(6).sort_by_file_name().into_iter();
        let paths =
            entries.filter_entry(is_outside_attempts).flatten().map(walkdir::DirEntry::into_path);
        paths.filter(|path| number_of(path).is_some() && path.join(RESULT).exists())
    }

    fn evaluation(&self, folder: &Path, inlet: &Inlet) -> Evaluation {
        let run = &self.files.root;
        let saved = self.files.json(&folder.join(RESULT), inlet).unwrap_or_default();
        let result = saved.object();
        let experiment = run.parent().map(name_of).unwrap_or_default();
        let eval = folder
            .parent()
            .and_then(|eval| eval.strip_prefix(run).ok())
            .map(|eval| eval.display().to_string());
        let key = Key::new(Role::Session, experiment)
            .and(name_of(run))
            .and(eval.as_deref().unwrap_or_default());
        let attempt = Attempt {
            experiment: Some(experiment.into()),
            number: number_of(folder),
            verdict: Verdict::named(&result.get("status").text()),
            model: result.get("model").str().map(String::from),
            duration: result
                .get("duration")
                .f64()
                .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
            eval,
            ..Attempt::new(key.and(name_of(folder)))
        };
        Evaluation::new(attempt, Vec::new(), excerpt(result.get("error")))
    }

    /// Reads the agent's own output into the attempt's session. Returns whether any reader knew it.
    fn read_raw(&self, path: &Path, session: Key, inlet: &Inlet) -> bool {
        if path.symlink_metadata().is_err() {
            return false;
        }
        let deliver = inlet.deliver.clone();
        let readdress = move |mut delivery: Delivery| {
            if let Delivery::Reading(Reading { batch, .. }) = &mut delivery {
                batch
                    .retain(|(_, observation)| !matches!(observation, Observation::SameSession(_)));
                for (address, _) in batch {
                    *address = session;
                }
            }
            deliver(delivery);
        };
        let readdressed = Inlet { deliver: Arc::new(readdress), ..inlet.clone() };
        match self.files.resolve(path).and_then(|real| read_alone(&real, &readdressed)) {
            Ok(was_known) => was_known,
            Err(error) => {
                self.files.damaged(path, &format!("cannot be read: {error}"), inlet);
                false
            }
        }
    }
}

impl Results for AgentEval {
    fn scope(&self) -> &Path {
        &self.scope
    }

    fn list(&mut self, inlet: &Inlet) -> Vec<EvalRun> {
        let mut attempts = Vec::new();
        for folder in self.attempt_folders() {
            let attempt = self.evaluation(&folder, inlet).attempt;
            self.folders.insert(attempt.session, folder);
            attempts.push(attempt);
        }
        let name = name_of(&self.files.root);
        vec![EvalRun {
            name: name.into(),
            started: time_in_name(name),
            state: RunState::Finished,
            attempts,
        }]
    }

    fn load(&mut self, session: Key, out: &mut Sink<'_>) {
        let Some(folder) = self.folders.get(&session) else { return };
        let evaluation = self.evaluation(folder, out.inlet());
        let mut about = About::default();
        if !self.read_raw(&folder.join("transcript-raw.jsonl"), session, out.inlet())
            && let Some(transcript) = self.files.json(&folder.join("transcript.json"), out.inlet())
        {
            about.agent = Ranked::new(Rank::Own, transcript.object().get("agent").str());
            let mut log = read_transcript(&transcript, out);
            log.fallback_start = time_in_name(name_of(&self.files.root));
            attempt::emit(log, &evaluation, out);
        }
        attempt::conclude(evaluation, about, None, out);
    }
}

/// agent-eval's own form of a transcript, for the agents that have no reader. It has no call ids
/// and no tokens.
fn read_transcript<'a>(transcript: &'a Saved, out: &mut Sink<'_>) -> AttemptLog<'a> {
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

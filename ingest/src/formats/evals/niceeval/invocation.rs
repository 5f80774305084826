//! What niceeval says of its own process: whether it still runs, and how far it has got.
//!
//! Nothing else says that a run was interrupted or killed, or that one exists which has saved
//! nothing yet.

use std::time::Duration;

use rustc_hash::FxHashMap;
use spanwatch_model::{EvalRun, Pending, RunState, Time};

use super::run::Run;
use crate::api::process::{Identity, Life};
use crate::api::{Inlet, now};
use crate::transport::files::{Confined, name_of};
use crate::wire::json::Raw;

/// A heartbeat comes every 10 seconds. niceeval itself gives up after 30.
const STALE: Duration = Duration::from_secs(60);

/// One call of niceeval that did not complete. It makes a run for each experiment.
pub struct Invocation {
    pub id: String,
    pub started: Option<Time>,
    pub status: Status,
    pub experiments: Vec<Experiment>,
}

pub enum Status {
    /// It stays so after a kill.
    Active {
        pid: Option<i64>,
        heartbeat: Option<Time>,
    },
    Interrupted,
}

pub struct Experiment {
    name: Option<String>,
    run_id: String,
    pending: Option<Pending>,
}

#[derive(Default)]
pub struct Invocations {
    /// By id.
    first_heartbeats: FxHashMap<String, Time>,
}

/// Generations C and D keep a file for each in `sessions/`.
pub fn from_files(files: &Confined, inlet: &Inlet) -> Vec<Invocation> {
    let mut invocations = Vec::new();
    for path in files.entries(&files.root.join("sessions")) {
        if !name_of(&path).starts_with("s_") || !name_of(&path).ends_with(".json") {
            continue;
        }
        let Some(saved) = files.json(&path, inlet) else { continue };
        let session = saved.object();
        let status = match &*session.get("status").text() {
            "active" => Status::Active {
                pid: session.get("pid").i64(),
                heartbeat: session.get("heartbeatAt").time(),
            },
            "interrupted" => Status::Interrupted,
            _ => continue,
        };
        invocations.push(Invocation {
            id: session.get("sessionId").text().into(),
            started: session.get("startedAt").time(),
            status,
            experiments: experiments(session.get("experiments")),
        });
    }
    invocations
}

pub fn experiments(list: Raw<'_>) -> Vec<Experiment> {
    let mut experiments = Vec::new();
    for entry in list.items().into_iter().map(Raw::object) {
        let counts = entry.get("running").parse().zip(entry.get("queued").parse());
        experiments.push(Experiment {
            name: entry.get("experimentId").str().map(String::from),
            run_id: entry.get("runId").text().into(),
            pending: counts.map(|(running, queued)| Pending { running, queued }),
        });
    }
    experiments
}

impl Invocations {
    /// Gives the invocation's runs their state. Returns those that have saved nothing.
    pub fn apply(&mut self, invocation: &Invocation, runs: &mut [Run]) -> Vec<EvalRun> {
        let state = self.state_of(invocation);
        let mut unsaved = Vec::new();
        for experiment in &invocation.experiments {
            if let Some(run) = runs.iter_mut().find(|run| run.id == experiment.run_id) {
                update(&mut run.listed, experiment, state);
            } else if state != RunState::Interrupted {
                let mut run =
                    EvalRun::new(invocation.id.clone(), invocation.started, state, Vec::new());
                update(&mut run, experiment, state);
                unsaved.push(run);
            }
        }
        unsaved
    }

    fn state_of(&mut self, invocation: &Invocation) -> RunState {
        let Status::Active { pid, heartbeat } = invocation.status else {
            return RunState::Interrupted;
        };
        let life = pid.map(|pid| Identity { pid, ..Identity::default() }.life());
        let Some(heartbeat) = heartbeat else {
            return if life == Some(Life::Dead) { RunState::Killed } else { RunState::Unfinished };
        };
        // A run in a container has a pid that means nothing here, but its heartbeat moves on.
        let first = *self.first_heartbeats.entry(invocation.id.clone()).or_insert(heartbeat);
        let is_gone = life == Some(Life::Dead) && heartbeat == first;
        if is_gone || heartbeat.distance(now()) > STALE {
            RunState::Killed
        } else {
            RunState::Running
        }
    }
}

fn update(run: &mut EvalRun, experiment: &Experiment, state: RunState) {
    if let Some(name) = &experiment.name {
        run.add_experiment(name);
    }
    // One experiment can be done while another is not. But Ctrl-C leaves runs that look finished.
    if run.state == RunState::Finished && state != RunState::Interrupted {
        return;
    }
    run.state = state;
    if state == RunState::Running {
        run.pending = experiment.pending;
        // One without a verdict is still being written.
        run.attempts.retain(|attempt| attempt.verdict.is_some());
    }
}

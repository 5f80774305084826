//! Lists a store's runs, with their attempts' verdicts and totals.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use spanwatch_model::{Attempt, EvalRun, Key, Role, Time};

use super::judgement::judge;
use super::payloads::Payloads;
use super::store::{Slot, Store, StoredRun};
use crate::formats::evals::niceeval::run::Run;

#[derive(Default)]
pub struct Records {
    /// A run that is over does not change, so it is read once.
    finished: FxHashMap<String, Run>,
    attempts: FxHashMap<Key, Listed>,
}

/// What is known of an attempt before it is loaded.
pub struct Listed {
    pub store_path: PathBuf,
    pub slot: Slot,
    pub attempt: Attempt,
    pub agent: Option<String>,
    pub run_started: Option<Time>,
}

impl Records {
    pub fn list(&mut self, store_path: &Path, store: &dyn Store) -> Vec<Run> {
        let runs = store.runs(&|id| self.finished.contains_key(id));
        runs.into_iter().map(|run| self.run(store_path, run, store)).collect()
    }

    pub fn get(&self, session: Key) -> Option<&Listed> {
        self.attempts.get(&session)
    }

    fn run(&mut self, store_path: &Path, run: StoredRun, store: &dyn Store) -> Run {
        if let Some(known) = self.finished.get(&run.id) {
            return known.clone();
        }
        let document = run.document.object();
        let execution = document.get("context").get("execution").object();
        let agent = execution
            .get("agentId")
            .or(execution.get("adapter").or(execution.get("application")).get("name"));
        let experiment = document.get("experimentId").str().map(String::from).or(run.experiment);
        let started = document.get("startedAt").time().or(run.started);

        let mut attempts = Vec::new();
        for slot in run.slots {
            let session =
                Key::new(Role::Session, slot.owner.attempt.as_deref().unwrap_or_default());
            let planned = Attempt {
                experiment: experiment.clone(),
                eval: slot.eval.clone(),
                number: slot.ordinal,
                model: execution.get("model").str().map(String::from),
                reused: slot.owner.run != run.id,
                ..Attempt::new(session)
            };
            let payloads = Payloads::read(&slot.owner, store);
            let judgement = judge(planned, &slot, &payloads, &payloads.observed(), store);
            let attempt = judgement.evaluation.attempt;
            attempts.push(attempt.clone());
            // A reused attempt has its original's key, and does not replace it.
            if !(attempt.reused && self.attempts.contains_key(&session)) {
                let listed = Listed {
                    store_path: store_path.into(),
                    slot,
                    attempt,
                    agent: agent.str().map(String::from),
                    run_started: started,
                };
                self.attempts.insert(session, listed);
            }
        }

        let is_whole = attempts.iter().all(|attempt| attempt.verdict.is_some());
        let mut listed = EvalRun::new(run.id.clone(), started, run.state, attempts);
        if let Some(experiment) = &experiment {
            listed.add_experiment(experiment);
        }
        // A run that is not sealed has a document whose end means nothing.
        if run.state.is_over() {
            listed.ended = document.get("completedAt").time();
        }
        let listed = Run { listed, id: run.id };
        if run.state.is_over() && is_whole {
            self.finished.insert(listed.id.clone(), listed.clone());
        }
        listed
    }
}

//! The eval results at one path. They are listed, and an attempt is loaded only for its tokens.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use spanwatch_ingest::api::Inlet;
use spanwatch_ingest::storage::Bodies;
use spanwatch_ingest::transport::files::ResultsFolders;
use spanwatch_model::{Attempt, EvalRun, Intake, UsageSource};
use spanwatch_store::Engine;

use crate::config::Config;
use crate::registry::registry;

pub struct Results {
    engine: Arc<Engine>,
    inlet: Inlet,
    folders: ResultsFolders,
}

impl Results {
    /// It is an error if there is no run.
    pub fn list(path: &Path) -> Result<Results> {
        let engine = Engine::new(registry(), Bodies::new(None, None));
        let inlet = engine.inlet(|_| {});
        let folders = ResultsFolders::find(path, &inlet)?;
        let results = Results { engine, inlet, folders };
        ensure!(
            results.intake().listings.values().any(|runs| !runs.is_empty()),
            "{} holds no results of niceeval or agent-eval",
            path.display()
        );
        Ok(results)
    }

    pub fn add_siblings(&mut self) {
        self.folders.list_siblings(&self.inlet);
    }

    pub fn runs(&self) -> Vec<EvalRun> {
        self.engine.snapshot().listed_runs()
    }

    pub fn intake(&self) -> Intake {
        Intake::clone(&self.engine.snapshot().intake)
    }

    /// Whether it is more than one attempt, which can be compared as a session.
    pub fn has_several_attempts(&self) -> bool {
        self.runs().iter().map(|run| run.attempts.len()).sum::<usize>() > 1
    }

    /// Loads those of the attempts whose usage is only in their transcript. Returns whether there
    /// were any.
    pub fn read_usage<'a>(&mut self, attempts: impl Iterator<Item = &'a Attempt>) -> Result<bool> {
        let unread: Vec<&Attempt> = attempts
            .filter(|attempt| attempt.usage_source == UsageSource::UnreadTranscript)
            .collect();
        if unread.is_empty() {
            return Ok(false);
        }
        self.engine.set_prices(&Config::load()?.prices);
        for attempt in unread {
            self.folders.load(attempt.session, &self.inlet);
        }
        Ok(true)
    }
}

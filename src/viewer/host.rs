//! What the screen may ask of the program around it.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};

use spanwatch_ingest::api::{Places, now, tools};
use spanwatch_ingest::storage::lock;
use spanwatch_model::insight::Shell;
use spanwatch_model::permissions::{Extent, Log};
use spanwatch_model::request::RequestReader;
use spanwatch_model::tool_input::ToolInput;
use spanwatch_model::{BodyStore, Key, Session, Snapshot, Time, ToolClass};
use spanwatch_store::{Change, Collection, Engine, History, Progress, permissions};
use spanwatch_ui::Numbers;

use super::archive::Archive;
use super::message::Message;
use super::numbers;
use crate::registry::registry;

pub struct Host {
    pub engine: Arc<Engine>,
    pub history: Arc<History>,
    pub messages: Sender<Message>,
    /// Asks the publisher for a new snapshot.
    pub changes: Sender<Change>,
    /// None for a viewer of saved files.
    pub numbers_file: Option<PathBuf>,
    /// What reading the history has warned of. A page reads it again and again.
    pub warnings: Mutex<HashSet<String>>,
}

impl spanwatch_ui::Host for Host {
    fn bodies(&self) -> &dyn BodyStore {
        &*self.engine.bodies
    }

    fn requests(&self) -> &dyn RequestReader {
        &*self.engine.bodies
    }

    fn input_parser(&self) -> fn(Option<ToolClass>, &str) -> ToolInput {
        tools::parse
    }

    fn running_output(&self, session: &Session, shell: &Shell) -> Option<String> {
        registry().running_output(&Places::of_this_process(), session, shell)
    }

    fn variables(&self, address: SocketAddr) -> Vec<(String, String)> {
        registry().variables(address)
    }

    fn spawn(&self, work: Box<dyn FnOnce() + Send>) {
        std::thread::spawn(work);
    }

    fn showing(&self, session: Key) {
        self.engine.show(session);
        self.changes.send(Change::News).ok();
    }

    fn wake(&self) {
        self.messages.send(Message::Wake).ok();
    }

    fn archive(&self, progress: &(dyn Fn(usize) + Sync)) -> Box<dyn spanwatch_ui::Archive> {
        let own = self.engine.bodies.own_segments();
        // Each report is a frame, so there is not one for each file.
        let reported = AtomicUsize::new(0);
        let report = |done: Progress| {
            if reported.fetch_max(done.percent(), Ordering::Relaxed) < done.percent() {
                progress(done.percent());
            }
        };
        let survey = self.history.survey(&own, now(), &report);
        for notice in &survey.intake.notices {
            if lock(&self.warnings).insert(notice.text.clone()) {
                self.messages.send(Message::Done(Err(anyhow::anyhow!(notice.text.clone())))).ok();
            }
        }
        Box::new(Archive::new(Collection::on_disk(self.history.clone(), survey)))
    }

    fn resume_command(&self, agent: &str, id: &str, cwd: Option<&str>) -> Option<String> {
        registry().resume_command(agent, id, cwd)
    }

    fn kept_numbers(&self) -> Numbers {
        self.numbers_file.as_deref().map(numbers::load).unwrap_or_default()
    }

    fn keep_numbers(&self, numbers: Numbers) {
        if let Some(Err(error)) = self.numbers_file.as_ref().map(|it| numbers::save(it, &numbers)) {
            log::debug!("cannot keep the tabs' numbers: {error}");
        }
    }

    fn permission_logs(&self, open: &Snapshot, extent: Extent, now: Time) -> Vec<Log> {
        permissions::all_logs(open, &self.engine.bodies, &self.history, registry(), extent, now)
    }
}

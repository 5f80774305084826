//! What the screen may ask of the program around it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use spanwatch_ingest::api::{Places, now, tools};
use spanwatch_model::insight::{Archived, Shell};
use spanwatch_model::permissions::{Extent, Log};
use spanwatch_model::request::RequestReader;
use spanwatch_model::tool_input::ToolInput;
use spanwatch_model::{BodyStore, Key, Session, Snapshot, Time, ToolClass};
use spanwatch_store::{Change, Engine, History, permissions};

use super::message::Message;
use crate::registry::registry;

pub struct Host {
    pub engine: Arc<Engine>,
    pub history: Arc<History>,
    pub messages: Sender<Message>,
    /// Asks the publisher for a new snapshot.
    pub changes: Sender<Change>,
}

impl spanwatch_ui::Host for Host {
    fn bodies(&self) -> &dyn BodyStore {
        &*self.engine.bodies
    }

    fn requests(&self) -> &dyn RequestReader {
        &*self.engine.bodies
    }

    fn tool_input(&self, class: Option<ToolClass>, arguments: &str) -> ToolInput {
        tools::parse(class, arguments)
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

    fn archived(&self, progress: &(dyn Fn(usize) + Sync)) -> Vec<Archived> {
        let own = self.engine.bodies.own_segments();
        let survey = self.history.survey(&own, now(), &|it| progress(it.percent()));
        for notice in survey.intake.notices {
            self.messages.send(Message::Done(Err(anyhow::anyhow!(notice.text)))).ok();
        }
        survey.sessions
    }

    fn permission_logs(&self, open: &Snapshot, extent: Extent, now: Time) -> Vec<Log> {
        permissions::all_logs(open, &self.engine.bodies, &self.history, registry(), extent, now)
    }
}

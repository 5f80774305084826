//! What the screen may ask of the program around it.

use std::net::SocketAddr;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use spanwatch_ingest::api::{Places, tools};
use spanwatch_ingest::transport::files::list_archived;
use spanwatch_model::tool_input::ToolInput;
use spanwatch_model::{Archived, BodyStore, Key, ToolClass};
use spanwatch_store::{Change, Engine};

use super::message::Message;
use crate::registry::registry;

pub struct Host {
    pub engine: Arc<Engine>,
    pub messages: Sender<Message>,
    /// Asks the publisher for a new snapshot.
    pub changes: Sender<Change>,
}

impl spanwatch_ui::Host for Host {
    fn bodies(&self) -> &dyn BodyStore {
        &*self.engine.bodies
    }

    fn tool_input(&self, class: Option<ToolClass>, arguments: &str) -> ToolInput {
        tools::parse(class, arguments)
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

    fn archived(&self, found: &mut dyn FnMut(Archived) -> ControlFlow<()>) {
        list_archived(registry(), &Places::of_this_process(), found);
    }
}

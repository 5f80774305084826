//! The lines of JSON that cross the sockets.
//!
//! Nothing that a client sends can answer a prompt: answers only ever travel from a viewer to a
//! hook.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use spanwatch_ingest::api::now;
use spanwatch_ingest::api::process::Identity;
use spanwatch_ingest::formats::hooks::HookRecord;
use spanwatch_model::Key;
use spanwatch_model::control::Answer;

use super::pane::Pane;

/// A client's first line.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// The reply is a [`Status`].
    Status,
    /// To the keeper, a record to keep. To a viewer, a prompt to hold, with [`Reply`]s.
    Hook(Arrival),
    /// To the keeper: the record of what became of a hook that was held.
    Settlement(String),
    /// To the keeper, which replies with the [`Pane`] of the session with these keys, or null.
    Pane(Vec<Key>),
    /// To a viewer, so that it reads their file again.
    BreakpointsChanged,
}

#[derive(Serialize, Deserialize)]
pub struct Arrival {
    pub record: String,
    pub pane: Option<Pane>,
    /// The process that ran the hook. An older hook does not say.
    pub parent: Option<Identity>,
    /// The agent is run by a script, and has no terminal to ask in.
    pub is_scripted: bool,
}

/// What a viewer says to a hook that it holds. To withdraw, it closes the connection.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Hold,
    Answer(Answered),
}

/// An answer in the two forms that the hook passes on.
#[derive(Serialize, Deserialize)]
pub struct Answered {
    /// For the agent.
    pub output: String,
    /// For the keeper.
    pub settlement: String,
}

/// A hook's last word to each viewer that it has asked.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Farewell {
    /// The agent gets this viewer's answer.
    Taken,
    AnsweredElsewhere,
    HandedBack,
}

/// What a keeper or a viewer says about itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    /// Where OTLP reaches it. Empty if it could have no port.
    pub otlp: Vec<SocketAddr>,
}

impl Answered {
    pub fn new(record: &HookRecord<'_>, answer: &Answer) -> Answered {
        Answered { output: record.reply(answer), settlement: record.settlement(answer, now()) }
    }
}

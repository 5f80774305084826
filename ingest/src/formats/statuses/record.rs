//! One status as a line of JSON. `docs/recording.md` describes it for users.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use spanwatch_model::{
    Activity, Channel, Counted, Dialect, Key, Observation, PastStatus, Presence, Role, Time,
};

use crate::api::{Reader, RecordFormat, Sink};

pub static STATUSES: RecordFormat = RecordFormat {
    recognises: |record| record.has("past_status") && record.has("process"),
    reader: |_| Box::new(Statuses),
    can_start_at: None,
};

static DIALECT: Dialect = Dialect {
    name: "saved status file",
    channel: Channel::Status,
    counts: Counted::empty(),
    expects: &[],
};

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    past_status: Shown,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    tool: String,
    session: Key,
    process: Key,
    from_unix_ns: Time,
    until_unix_ns: Time,
    was_last: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Shown {
    Idle,
    Busy,
    Permission,
    Question,
    Dialog,
}

struct Statuses;

impl Record {
    /// None if the status did not say what its process was doing.
    pub fn new(session: Key, status: &Presence, next: &Presence) -> Option<Record> {
        let (past_status, tool) = match &status.activity {
            Activity::Idle => (Shown::Idle, ""),
            Activity::Busy => (Shown::Busy, ""),
            Activity::Waiting { question: false, tool } => (Shown::Permission, tool.as_str()),
            Activity::Waiting { question: true, tool } => (Shown::Question, tool.as_str()),
            Activity::Dialog => (Shown::Dialog, ""),
            Activity::Unknown | Activity::Gone => return None,
        };
        Some(Record {
            past_status,
            tool: tool.to_owned(),
            session,
            process: status.process,
            from_unix_ns: status.at,
            until_unix_ns: next.at,
            was_last: next.activity == Activity::Gone,
        })
    }
}

impl Reader for Statuses {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let record: Record = serde_json::from_str(json)?;
        if !record.session.is(Role::Session) || record.until_unix_ns < record.from_unix_ns {
            out.damaged("a saved status has no session, or ends before it starts");
            return Ok(());
        }
        let tool = CompactString::from(record.tool);
        let activity = match record.past_status {
            Shown::Idle => Activity::Idle,
            Shown::Busy => Activity::Busy,
            Shown::Permission => Activity::Waiting { question: false, tool },
            Shown::Question => Activity::Waiting { question: true, tool },
            Shown::Dialog => Activity::Dialog,
        };
        let status = PastStatus {
            process: record.process,
            start: record.from_unix_ns,
            end: record.until_unix_ns,
            activity,
            was_last: record.was_last,
            dialect: &DIALECT,
        };
        out.observe(record.session, Observation::PastStatus(status));
        Ok(())
    }
}

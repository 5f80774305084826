//! `status --json`.

use serde::Serialize;

use crate::figures;
use crate::status::{self, Condition};

#[derive(Serialize)]
pub struct Status<'a> {
    version: u32,
    waiting: usize,
    working: usize,
    failed: usize,
    finished: usize,
    sessions: Vec<Session<'a>>,
}

#[derive(Serialize)]
struct Session<'a> {
    id: &'a str,
    status: &'static str,
    agent: Option<&'a str>,
    title: Option<&'a str>,
    cwd: Option<&'a str>,
    last_event: Option<String>,
}

impl<'a> Status<'a> {
    pub fn new(status: &status::Status<'a>) -> Status<'a> {
        let mut sessions = Vec::new();
        for &(condition, session) in &status.sessions {
            sessions.push(Session {
                id: &session.id,
                status: condition.name(),
                agent: session.agent.as_deref(),
                title: session.title(),
                cwd: session.cwd.as_deref(),
                last_event: session.last.map(figures::timestamp),
            });
        }
        Status {
            version: 1,
            waiting: status.count(Condition::Waiting),
            working: status.count(Condition::Working),
            failed: status.count(Condition::Failed),
            finished: status.count(Condition::Finished),
            sessions,
        }
    }
}

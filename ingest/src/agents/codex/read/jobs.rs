//! Commands and scripts that go on after their call has returned, and the calls that poll them.
//!
//! ```text
//! exec_command  Process running with session ID 7        exec_command make, failed
//! write_stdin   Process running with session ID 7   →    write_stdin poll make, completed
//! write_stdin   Process exited with code 2               write_stdin poll make, completed
//! ```

use std::borrow::Cow;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use spanwatch_model::{Dialect, Fact, Key, Kind, Lifetime, Outcome, Time};

use super::nodes::{exited, headline, remember};
use super::output::Output;
use crate::wire::json::Raw;

/// The exit code of a process that Codex ended, as it does with all of them when it quits.
pub const KILLED: i64 = -1;

/// The jobs of one thread, oldest first.
#[derive(Default, Serialize, Deserialize)]
pub struct Jobs(Vec<Job>);

#[derive(Serialize, Deserialize)]
struct Job {
    id: JobId,
    call: Key,
    /// Notes hold no content.
    #[serde(skip)]
    headline: String,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum JobId {
    Process(CompactString),
    Script(CompactString),
}

/// What is needed of a call to understand its output.
#[derive(Default)]
pub struct Invocation {
    pub tool: CompactString,
    /// What names it on screen, which for a shell is its command.
    pub headline: Option<String>,
    polls: Option<JobId>,
}

/// What an output means for its call.
#[derive(Clone, Copy)]
pub enum Verdict {
    Ended(Outcome),
    StillRunning,
    /// The call is a poll. It did its work, whatever became of the job.
    SawEnd(JobEnd),
}

#[derive(Clone, Copy)]
pub struct JobEnd {
    pub call: Key,
    outcome: Outcome,
    exit_code: Option<i64>,
}

impl Jobs {
    pub fn invocation(&self, tool: &str, arguments: &str) -> Invocation {
        let polls = polled_by(tool, arguments);
        let headline = match &polls {
            Some(id) => Some(self.headline_of_poll(id, arguments)),
            None => headline(tool, arguments).map(Cow::into_owned),
        };
        Invocation { tool: tool.into(), headline, polls }
    }

    pub fn judge(&mut self, call: Key, invocation: &Invocation, output: &Output<'_>) -> Verdict {
        let headline = invocation.headline.as_deref().unwrap_or_default();
        let process = output.running_process().map(|id| JobId::Process(id.into()));
        let running = process.or(output.running_script().map(|id| JobId::Script(id.into())));
        match (&invocation.polls, running) {
            (None, Some(id)) => {
                remember(&mut self.0, Job { id, call, headline: headline.into() });
                return Verdict::StillRunning;
            }
            (Some(id), None) if output.is_status() => {
                if let Some(job) = self.find(id) {
                    let outcome = match output.exit_code {
                        Some(KILLED) => Outcome::Unfinished,
                        _ => output.outcome(&invocation.tool, &job.headline),
                    };
                    let exit_code = output.exit_code;
                    return Verdict::SawEnd(JobEnd { call: job.call, outcome, exit_code });
                }
            }
            _ => {}
        }
        Verdict::Ended(output.outcome(&invocation.tool, headline))
    }

    /// Whether this call returned while its work went on.
    pub fn has(&self, call: Key) -> bool {
        self.0.iter().any(|job| job.call == call)
    }

    /// Ids are used again, so the latest counts.
    fn find(&self, id: &JobId) -> Option<&Job> {
        self.0.iter().rfind(|job| job.id == *id)
    }

    fn headline_of_poll(&self, id: &JobId, arguments: &str) -> String {
        let job = match (self.find(id), id) {
            (Some(job), _) if !job.headline.is_empty() => job.headline.clone(),
            (_, JobId::Process(id)) => format!("process {id}"),
            (_, JobId::Script(id)) => format!("script {id}"),
        };
        let arguments = Raw::of(arguments).object();
        match &*arguments.get("chars").text() {
            "" if arguments.get("terminate").is_true() => format!("stop {job}"),
            // A script that is polled can be a poll itself.
            "" if job.starts_with("poll ") => job,
            "" => format!("poll {job}"),
            "\u{3}" => format!("Ctrl-C to {job}"),
            "\u{4}" => format!("Ctrl-D to {job}"),
            typed => format!("type {typed:?} into {job}"),
        }
    }
}

impl Invocation {
    pub fn is_poll(&self) -> bool {
        self.polls.is_some()
    }
}

impl JobEnd {
    /// The job ended at some moment before the poll returned.
    pub fn fact(self, dialect: &'static Dialect, polled: Time) -> Fact {
        let call = Fact::new(Kind::Tool, dialect, self.call).lasting(Lifetime::Background);
        exited(call.until(polled).end_estimated().ended(self.outcome), self.exit_code)
    }
}

fn polled_by(tool: &str, arguments: &str) -> Option<JobId> {
    let id = |name| Some(Raw::of(arguments).get(name).json()?.trim_matches('"').into());
    match tool {
        "write_stdin" => id("session_id").map(JobId::Process),
        "wait" => id("cell_id").map(JobId::Script),
        _ => None,
    }
}

//! The small JSON files beside the transcripts: a process's status, and a subagent's description.

use std::path::{Path, PathBuf};

use spanwatch_model::{
    About, Activity, Channel, Counted, Dialect, Fact, Key, Kind, Note, Presence, Rank, Ranked,
    Role, Time,
};

use super::home::project_name;
use super::nodes::{AGENT, key_of, session_key, subagent_lifetime};
use super::transcript;
use crate::api::process::Life;
use crate::api::{Change, Document, Origin, Sink, is_plain_name, now, process};
use crate::formats::run::is_counter;
use crate::transport::files::read_document;
use crate::transport::lines;
use crate::wire::json::{self, Object, Raw};

static STATUS: Dialect = Dialect {
    name: "Claude Code status file",
    channel: Channel::Status,
    counts: Counted::empty(),
    expects: &[],
};

/// `sessions/<pid>.json`: the only sign of an open dialog that needs no set-up. SIGKILL leaves it
/// behind unchanged.
struct Status {
    origin: Origin,
    process: process::Identity,
    /// The session and status last reported, until the process is gone.
    current: Option<(Key, Presence)>,
}

/// `<session>/subagents/agent-<id>.meta.json`.
struct SubagentMeta {
    path: PathBuf,
    session: Key,
    agent: String,
}

pub fn open_status(origin: &Origin, head: &[u8]) -> Option<Box<dyn Document>> {
    members(head)
        .filter(|status| status.has("pid") && status.has("sessionId") && !status.has("type"))?;
    Some(Box::new(Status {
        origin: origin.clone(),
        process: process::Identity::default(),
        current: None,
    }))
}

pub fn open_subagent_meta(origin: &Origin, head: &[u8]) -> Option<Box<dyn Document>> {
    let agent = origin.stem()?.strip_prefix("agent-")?.to_owned();
    members(head).filter(|meta| meta.has("agentType") && !meta.has("type"))?;
    let session = origin
        .folder()?
        .ancestors()
        .find(|above| above.ends_with("subagents"))?
        .parent()?
        .file_name()?;
    Some(Box::new(SubagentMeta {
        path: origin.path.clone()?,
        session: session_key(session.to_str()?),
        agent,
    }))
}

impl Document for Status {
    fn read(&mut self, change: Change, out: &mut Sink<'_>) {
        // It can be caught half written. The write that completes it is another change.
        if change == Change::Written
            && let Some(text) = self.origin.path.as_deref().and_then(text_of)
        {
            let status = Raw::of(&text).object();
            if status.has("sessionId") {
                self.update(&status, out);
            }
        }
        if change == Change::Removed || self.process.life() == Life::Dead {
            self.leave(out);
        }
    }

    fn needs_polling(&self) -> bool {
        self.current.as_ref().is_some_and(|(_, presence)| presence.watched)
    }

    fn can_be_closed(&self) -> bool {
        self.current.is_none()
    }
}

impl Status {
    fn update(&mut self, status: &Object<'_>, out: &mut Sink<'_>) {
        let id = status.get("sessionId").text();
        let session = session_key(&id);
        // `/clear` moves the process on to a new session.
        if self.current.as_ref().is_some_and(|(current, _)| *current != session) {
            self.leave(out);
        }
        self.process = process::Identity {
            pid: status.get("pid").i64().unwrap_or(0),
            start_ticks: status.get("procStart").u64(),
            namespace: namespace(&status.get("pidDomain").text()),
        };
        let mut activity = activity(status);
        // A menu that is opened between turns holds nothing up.
        if activity == Activity::Dialog
            && self.current.as_ref().is_some_and(|(_, last)| last.activity == Activity::Idle)
        {
            activity = Activity::Idle;
        }
        let started = status.get("startedAt").time();
        let at = status
            .get("statusUpdatedAt")
            .or(status.get("updatedAt"))
            .time()
            .or(started)
            .unwrap_or(out.arrived);
        let process = Key::new(Role::Record, self.process.pid.to_le_bytes())
            .and(started.map_or(0, Time::nanos).to_le_bytes());
        let life = self.process.life();
        let presence = Presence {
            process,
            at,
            activity,
            started,
            watched: life != Life::Unknown,
            dialect: &STATUS,
        };
        // 2.1.119 dates every rewrite, also one that changes nothing.
        if self.current.as_ref().is_some_and(|(_, last)| {
            last.activity == presence.activity && !status.has("statusUpdatedAt")
        }) {
            return;
        }
        let cwd = status.get("cwd").str();
        if self.origin.discovered
            && life == Life::Alive
            && is_plain_name(&id)
            && let Some(root) = self.origin.folder().and_then(Path::parent)
            && let Some(cwd) = &cwd
        {
            out.follow(root.join("projects").join(project_name(cwd)).join(format!("{id}.jsonl")));
        }
        let latest = Rank::Latest(at.nanos() as u64);
        let about = About {
            cwd: Ranked::new(Rank::Mentioned, cwd),
            process: Ranked::new(latest, Some(process.bits().to_string())),
            pane: Ranked::new(latest, status.get("tmux").str()),
            ..About::new(AGENT, &id)
        };
        out.about(session, about);
        out.presence(session, presence.clone());
        self.current = Some((session, presence));
    }

    fn leave(&mut self, out: &mut Sink<'_>) {
        if let Some((session, last)) = self.current.take() {
            out.presence(
                session,
                Presence { at: now().max(last.at), activity: Activity::Gone, ..last },
            );
        }
    }
}

impl Document for SubagentMeta {
    fn read(&mut self, _: Change, out: &mut Sink<'_>) {
        let Some(text) = text_of(&self.path) else { return };
        let meta = Raw::of(&text).object();
        let key = Key::new(Role::Agent, &self.agent);
        let mut agent = Fact::new(Kind::Subagent, &transcript::DIALECT, key)
            .with_id(&self.agent)
            .under(key_of(Role::Agent, meta.get("parentAgentId")))
            .named(meta.get("agentType").text())
            .lasting(subagent_lifetime(meta.get("requestShape").is("background")))
            .note(Note::Task, meta.get("description").str());
        // Many calls can have a counter as their id. The call's result then says which it was.
        if let Some(id) = meta.get("toolUseId").str()
            && !is_counter(&id)
        {
            let call = Key::new(Role::Tool, &*id);
            agent = agent.also(call.as_role(Role::Agent)).under(call);
        }
        out.fact(self.session, agent);
    }

    fn can_be_closed(&self) -> bool {
        true
    }
}

/// `domain` is `linux:<machine id>:pid:[<inode>]`. Every machine's first namespace has the same
/// inode, so another machine's keeps its id, and matches none of ours.
fn namespace(domain: &str) -> Option<String> {
    let (machine, inode) = domain.split_once("pid:")?;
    let machine = machine.trim_start_matches("linux:").trim_end_matches(':');
    Some(if process::is_another_machine(machine) { domain.into() } else { format!("pid:{inode}") })
}

fn activity(status: &Object<'_>) -> Activity {
    let waiting_for = status.get("waitingFor").text();
    match &*status.get("status").text() {
        "busy" => Activity::Busy,
        "waiting" if waiting_for == "dialog open" => Activity::Dialog,
        "waiting" => {
            let tool = waiting_for
                .strip_prefix("approve ")
                .filter(|tool| !tool.contains(' '))
                .unwrap_or_default();
            Activity::Waiting {
                question: waiting_for == "input needed" || tool == "AskUserQuestion",
                tool: tool.into(),
            }
        }
        _ => Activity::Idle,
    }
}

fn members(head: &[u8]) -> Option<Object<'_>> {
    json::read(str::from_utf8(lines::trim(head)).ok()?).ok()
}

fn text_of(path: &Path) -> Option<String> {
    read_document(path)
        .inspect_err(|error| log::debug!("cannot read {}: {error}", path.display()))
        .ok()
}

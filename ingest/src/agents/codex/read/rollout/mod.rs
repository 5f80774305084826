//! Rollouts: `~/.codex/sessions/YYYY/MM/DD/rollout-<time>-<thread id>.jsonl`, one for each thread.
//!
//! A message is written twice, as a response item and as an event. Replies are taken from the
//! items. Prompts are taken from the events, because items with the `user` role also carry what
//! Codex itself tells the model.

mod calls;
mod line;
mod requests;
mod thread;

use spanwatch_model::{
    About, Author, Channel, Content, Counted, Dialect, Fact, Field, Key, Kind, Observation,
    Outcome, Precision, Purpose, Role, Time, Tokens, Usage,
};

use super::{home, output, session_key, subagent, switches};
use crate::api::{Clock, Origin, Reader, RecordFormat, Sink};
use crate::wire::json::{Object, Raw};
use calls::{Approvals, Calls};
use line::{Line, Part, Payload, RunningCounts, parts};
use requests::Requests;
use thread::Thread;

pub static ROLLOUT: RecordFormat = RecordFormat {
    recognises,
    reader: |origin| Box::new(Rollout { origin: origin.clone(), ..Rollout::default() }),
    can_start_at: Some(opens_turn),
};

static DIALECT: Dialect = Dialect {
    name: "Codex rollout",
    channel: Channel::Transcript,
    counts: Counted::all(),
    expects: &[],
};

/// How many times a subagent's file is looked for. It can appear a moment after the call that
/// starts it.
const SEARCHES: u8 = 4;

#[derive(Default)]
struct Rollout {
    origin: Origin,
    thread: Option<Thread>,
    clock: Clock,
    turn: Option<Turn>,
    requests: Requests,
    calls: Calls,
    /// The latest running total, which older versions repeat.
    total: Option<Tokens>,
    context_window: Option<u32>,
    /// Subagents whose files have not been found, and how often each was looked for.
    sought: Vec<(String, u8)>,
}

#[derive(Clone, Copy)]
struct Turn {
    key: Key,
    /// Opened by `task_started`. Without those, each prompt opens a turn.
    marked: bool,
    prompted: bool,
    compacted: bool,
    /// It has `token_usage_record`s, which its `token_count`s repeat.
    has_records: bool,
}

/// Where and when a line happened.
#[derive(Clone, Copy)]
struct Place {
    session: Key,
    /// The turn, or in a subagent's file the subagent.
    parent: Option<Key>,
    at: Time,
    precision: Precision,
}

fn recognises(line: &Object<'_>) -> bool {
    let kinds = ["session_meta", "response_item", "event_msg", "turn_context"];
    let is_wrapped = line.has("payload") && kinds.iter().any(|kind| line.get("type").is(kind));
    // The earliest versions write a header and then bare response items.
    let is_bare = !line.has("type")
        && line.has("id")
        && line.0.iter().any(|(name, _)| name == "instructions");
    (is_wrapped || is_bare) && line.has("timestamp")
}

fn opens_turn(json: &str) -> bool {
    let payload = || serde_json::from_str::<Line<'_>>(json).ok()?.payload;
    json.contains(r#""task_started""#)
        && payload().is_some_and(|payload| payload.kind.is("task_started"))
}

impl Reader for Rollout {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let line: Line<'_> = serde_json::from_str(json)?;
        let bare: Option<Box<Payload<'_>>> =
            line.payload.is_none().then(|| serde_json::from_str(json)).transpose()?;
        let Some(payload) = line.payload.as_deref().or(bare.as_deref()) else { return Ok(()) };
        let (at, precision) = self.clock.tick(line.timestamp.time(), out.arrived);
        let thread = self.thread(&line, json, out);
        let (session, agent) = (thread.session, thread.agent);
        if thread.is_copy(line.ordinal.u64(), at, payload) {
            self.total = None;
            return Ok(());
        }
        let place =
            Place { session, parent: agent.or(self.turn.map(|turn| turn.key)), at, precision };
        match &*line.kind.text() {
            "" | "session_meta" => {}
            _ if bare.is_some() => self.bare_item(payload, place, out),
            "response_item" => self.response_item(payload, place, out),
            "event_msg" => self.event(payload, place, out),
            "turn_context" => self.context(payload),
            "token_usage_record" => {
                self.turn.iter_mut().for_each(|turn| turn.has_records = true);
                if let Some(model) =
                    payload.model.str().filter(|model| *model != self.requests.model)
                {
                    self.requests.model = model.into();
                }
                self.count(&payload.response_id.text(), payload.usage.tokens(), place, out);
            }
            "compacted" => self.compacted(payload, place, out),
            "world_state" | "retained_context" | "inter_agent_communication_metadata" => {}
            other => out.unknown("record type", other),
        }
        Ok(())
    }
}

impl Rollout {
    /// Only the first `session_meta` is this thread's. A later one is part of a copied history.
    fn thread(&mut self, line: &Line<'_>, json: &str, out: &mut Sink<'_>) -> &mut Thread {
        self.thread.get_or_insert_with(|| {
            let path = self.origin.path.as_deref();
            let stated = match &*line.kind.text() {
                "session_meta" => Thread::of(Raw::of(json).get("payload"), line.timestamp.time()),
                "" => Thread::of(Raw::of(json), None),
                _ => None,
            };
            self.total =
                stated.as_ref().filter(|thread| !thread.inherits).map(|_| Tokens::default());
            let lost = || {
                Thread::named(
                    path.and_then(home::thread_in).or(self.origin.stem()).unwrap_or("codex"),
                )
            };
            let thread = stated.or_else(|| Thread::of_file(path?)).unwrap_or_else(lost);
            thread.introduce(&self.origin, out);
            thread
        })
    }

    fn response_item(&mut self, payload: &Payload<'_>, place: Place, out: &mut Sink<'_>) {
        match &*payload.kind.text() {
            "message" if payload.role.is("assistant") => {
                self.requests.say(texts(Field::Reply, &parts(payload.content), out), place, out);
            }
            "reasoning" => {
                let mut parts = parts(payload.summary);
                parts.extend(line::parts(payload.content));
                let hidden = parts
                    .is_empty()
                    .then(|| Content::withheld(Field::Thinking, &switches::THINKING));
                self.requests.say(
                    texts(Field::Thinking, &parts, out).into_iter().chain(hidden),
                    place,
                    out,
                );
            }
            "agent_message" => self.agent_message(payload, place, out),
            "message" | "additional_tools" | "ghost_snapshot" | "compaction"
            | "compaction_summary" => {}
            kind if kind.ends_with("_call") => {
                let request = self.requests.asking(place, out);
                self.calls.asked(payload, request, place, out);
            }
            kind if kind.ends_with("_output") => {
                let (outcome, started) = self.calls.answered(payload, place, out);
                started
                    .into_iter()
                    .for_each(|thread| self.spawned(&thread, payload.call_id, place, out));
                if self.calls.is_idle() && outcome != Outcome::Unfinished {
                    self.requests.expect(place, out);
                }
            }
            other => out.unknown("response item", other),
        }
    }

    /// With no events, a prompt is told from injected text by how it starts.
    fn bare_item(&mut self, payload: &Payload<'_>, place: Place, out: &mut Sink<'_>) {
        if !payload.role.is("user") {
            return self.response_item(payload, place, out);
        }
        let is_typed = |part: &Part<'_>| !part.text.text().starts_with('<');
        if parts(payload.content).iter().any(is_typed) {
            self.prompt(payload.content, place, out);
        }
    }

    /// Events are what Codex's own screen is drawn from. Most repeat a response item, and so are
    /// passed over.
    fn event(&mut self, payload: &Payload<'_>, place: Place, out: &mut Sink<'_>) {
        match &*payload.kind.text() {
            "task_started" | "turn_started" => {
                self.context_window =
                    payload.model_context_window.u64().and_then(|size| size.try_into().ok());
                let place = self.begin_turn(&payload.turn_id.text(), true, place, out);
                if place.parent.is_some_and(|parent| parent.is(Role::Agent)) {
                    self.requests.expect(place, out);
                }
            }
            "task_complete" | "turn_complete" if payload.error.exists() => {
                self.requests.fail(
                    out.json(Field::Error, payload.error.get("message")),
                    place,
                    out,
                );
                self.end_turn(Outcome::Failed, place, out);
            }
            "task_complete" | "turn_complete" => self.end_turn(Outcome::Completed, place, out),
            "turn_aborted" => self.end_turn(Outcome::Unfinished, place, out),
            "user_message" => self.prompt(payload.message, place, out),
            "token_count" => self.running_count(&payload.info, place, out),
            "item_completed" => self.item(payload, place, out),
            "thread_settings_applied" => {
                let tier = payload.thread_settings.get("service_tier").str();
                self.requests.service_tier = tier.filter(|tier| tier != "default").map(Into::into);
            }
            "patch_apply_end" => {
                let call = Fact::new(
                    Kind::Tool,
                    &DIALECT,
                    Key::new(Role::Tool, payload.call_id.text().as_bytes()),
                );
                out.mention(place.session, call.ended(output::of_status(&payload.status.text())));
            }
            _ => {}
        }
    }

    fn item(&mut self, payload: &Payload<'_>, place: Place, out: &mut Sink<'_>) {
        let item = &payload.item;
        match &*item.kind.text() {
            "UserMessage" => self.prompt(item.content, place, out),
            "SubAgentActivity" if item.activity.is("started") => {
                self.spawned(&item.agent_thread_id.text(), item.id, place, out);
            }
            "SubAgentActivity" if item.activity.is("completed") => {
                let agent = subagent(&DIALECT, &item.agent_thread_id.text()).until(place.at);
                out.mention(place.session, agent.ended(Outcome::Completed).end_estimated());
            }
            "CommandExecution" if item.source.is("user_shell") => {
                let typed =
                    item.command.items().last().map(|command| command.text()).unwrap_or_default();
                self.command(&format!("! {typed}"), place, out);
                let shell = remark(Kind::Other, place, out)
                    .named("your shell")
                    .starting(payload.started_at_ms.time());
                let contents = [
                    Some(out.text(Field::Input, &typed)),
                    out.json(Field::Output, item.aggregated_output),
                ];
                let outcome = output::of_status(&item.status.text());
                out.fact(place.session, shell.ended(outcome).with(contents.into_iter().flatten()));
            }
            "AgentMessage" | "Reasoning" | "Plan" | "ContextCompaction" | "SubAgentActivity" => {}
            _ if self.calls.finished(payload, place, out) => {}
            other => out.unknown("item", other),
        }
    }

    fn context(&mut self, payload: &Payload<'_>) {
        self.requests.model = payload.model.text().into();
        let reviewer = payload.approvals_reviewer.str();
        self.calls.approvals = match &*payload.approval_policy.text() {
            _ if reviewer.is_some_and(|reviewer| reviewer != "user") => Approvals::Nobody,
            "never" => Approvals::Nobody,
            "untrusted" => Approvals::Any,
            _ => Approvals::Escalated,
        };
    }

    /// Returns the place of the lines that follow.
    fn begin_turn(&mut self, id: &str, marked: bool, place: Place, out: &mut Sink<'_>) -> Place {
        if self.turn.is_some_and(|turn| !turn.marked) && self.requests.has_reply() {
            self.requests.end_turn(Outcome::Completed, place, out);
        }
        let by_position = || place.session.as_role(Role::Turn).and(out.offset().to_le_bytes());
        let key = if id.is_empty() { by_position() } else { Key::new(Role::Turn, id) };
        self.turn =
            Some(Turn { key, marked, prompted: false, compacted: false, has_records: false });
        self.requests.begin_turn(key, place.at);
        self.calls.begin_turn();
        if place.parent.is_some_and(|parent| parent.is(Role::Agent)) {
            return place;
        }
        // The prompt's time replaces this one, since it is all that log events have to be paired
        // by.
        let turn = Fact::new(Kind::Turn, &DIALECT, key).with_id(id).starting(place.at);
        out.mention(place.session, turn.start_estimated());
        Place { parent: Some(key), ..place }
    }

    fn end_turn(&mut self, outcome: Outcome, place: Place, out: &mut Sink<'_>) {
        self.requests.end_turn(outcome, place, out);
        if self.turn.is_some_and(|turn| turn.compacted) && !self.requests.has_any() {
            self.command("/compact", place, out);
        }
        self.turn.iter_mut().for_each(|turn| turn.marked = false);
        if let Some(owner) = owner(place) {
            out.mention(place.session, owner.until(place.at).ended(outcome));
        }
        self.follow_subagents(out);
    }

    fn prompt(&mut self, content: Raw<'_>, mut place: Place, out: &mut Sink<'_>) {
        if !self.turn.is_some_and(|turn| turn.marked) {
            place = self.begin_turn("", false, place, out);
        }
        let is_first =
            self.turn.as_mut().is_some_and(|turn| !std::mem::replace(&mut turn.prompted, true));
        let said = texts(Field::Prompt, &parts(content), out)
            .into_iter()
            .map(|text| text.at(Some(place.at)));
        let fact = match owner(place) {
            Some(agent) if agent.kind() == Kind::Subagent => {
                agent.with(said.map(|task| later_piece(task, place)))
            }
            Some(turn) if is_first => turn.with(said),
            _ => remark(Kind::Prompt, place, out).with(said),
        };
        out.fact(place.session, fact.starting(place.at).timed(place.precision));
        self.requests.expect(place, out);
    }

    /// A turn with no prompt was opened by what the user typed for Codex itself.
    fn command(&self, typed: &str, place: Place, out: &mut Sink<'_>) {
        if let Some(turn) =
            self.turn.filter(|turn| !turn.prompted && Some(turn.key) == place.parent)
        {
            let command =
                Fact::new(Kind::Turn, &DIALECT, turn.key).with([out.text(Field::Prompt, typed)]);
            out.mention(place.session, command.written_by(Author::Command));
        }
    }

    /// A task for this subagent, or a report from another.
    fn agent_message(&mut self, payload: &Payload<'_>, place: Place, out: &mut Sink<'_>) {
        let Some(text) = parts(payload.content).first().map(|part| part.text) else { return };
        let whole = text.text();
        let (heading, body) = whole.split_once("Payload:\n").unwrap_or(("", &whole));
        // A task's own text is encrypted. The call that started the subagent has it.
        if body.is_empty() && heading.contains("NEW_TASK") {
            return;
        }
        let message =
            remark(Kind::Prompt, place, out).with(out.json_headed(Field::Prompt, text, body));
        out.fact(
            place.session,
            message.written_by(Author::Agent).note("from", payload.author.str()),
        );
    }

    fn compacted(&mut self, payload: &Payload<'_>, place: Place, out: &mut Sink<'_>) {
        self.requests.compacted(place, out);
        self.turn.iter_mut().for_each(|turn| turn.compacted = true);
        let compaction =
            remark(Kind::Other, place, out).named("compaction").made_for(Purpose::Compaction);
        let summary = out.json(Field::Output, payload.message);
        out.fact(place.session, compaction.with(summary));
    }

    /// Where there are no records, a request's tokens are in the first `token_count` whose total
    /// has moved.
    fn running_count(&mut self, info: &RunningCounts<'_>, place: Place, out: &mut Sink<'_>) {
        let total = info.total_token_usage.tokens();
        if total.total().is_none() {
            return;
        }
        // With no earlier total to go by, it may be a repeat or a parent's. Only a reply shows that
        // it is news.
        let moved =
            self.total.replace(total).map_or(self.requests.has_reply(), |before| before != total);
        let last = info.last_token_usage.tokens();
        if moved && last.total() > Some(0) && !self.turn.is_some_and(|turn| turn.has_records) {
            self.context_window =
                info.model_context_window.u64().and_then(|size| size.try_into().ok());
            self.count("", last, place, out);
        }
    }

    fn count(&mut self, id: &str, tokens: Tokens, place: Place, out: &mut Sink<'_>) {
        let context_window = self.context_window;
        if out.is_new(place.session) {
            out.about(place.session, About { context_window, ..About::default() });
        }
        self.requests.count(id, Usage { context_window, ..tokens.into() }, place, out);
        self.follow_subagents(out);
    }

    fn spawned(&mut self, thread: &str, call_id: Raw<'_>, place: Place, out: &mut Sink<'_>) {
        let call = Key::new(Role::Tool, call_id.text().as_bytes());
        let agent = subagent(&DIALECT, thread).under(call).under(place.parent).starting(place.at);
        out.observe(place.session, Observation::SameSession(session_key(thread)));
        out.fact(place.session, agent.start_estimated());
        self.sought.push((thread.into(), 0));
        self.follow_subagents(out);
    }

    fn follow_subagents(&mut self, out: &mut Sink<'_>) {
        self.sought.retain_mut(|(thread, searches)| {
            let found = self.origin.path.as_deref().and_then(|own| home::find_rollout(thread, own));
            *searches += 1;
            found.map(|rollout| out.follow(rollout)).is_none() && *searches < SEARCHES
        });
    }
}

/// A fact about the turn or subagent that a line is in.
fn owner(place: Place) -> Option<Fact> {
    let key = place.parent?;
    Some(Fact::new(if key.is(Role::Agent) { Kind::Subagent } else { Kind::Turn }, &DIALECT, key))
}

/// A node of one line, which has no id and takes no time.
fn remark(kind: Kind, place: Place, out: &Sink<'_>) -> Fact {
    let key = place.session.as_role(Role::Record).and(out.offset().to_le_bytes());
    Fact::new(kind, &DIALECT, key)
        .under(place.parent)
        .starting(place.at)
        .until(place.at)
        .timed(place.precision)
}

/// A subagent can be given more tasks, which add up.
fn later_piece(content: Content, place: Place) -> Content {
    let slot = ((place.at.millis() / 100) as u32).wrapping_add(content.slot());
    content.in_slot(slot)
}

fn texts(field: Field, parts: &[Part<'_>], out: &mut Sink<'_>) -> Vec<Content> {
    let content = |(slot, part): (u32, &Part<'_>)| {
        let image =
            || part.kind.text().contains("image").then(|| Content::inline(field, "[image]"));
        Some(out.json(field, part.text).or_else(image)?.in_slot(slot))
    };
    (0..).zip(parts).filter_map(content).collect()
}

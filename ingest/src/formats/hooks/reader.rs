//! Hook records as facts. They use the keys of the agent's other channels.

use rustc_hash::{FxHashMap, FxHashSet};
use spanwatch_model::{
    About, Fact, Field, Key, Kind, Note, Observation, Outcome, Rank, Ranked, Time,
};

use super::context::{Context, DIALECT};
use super::progress::{Held, Progress};
use super::record::{HookRecord, RecordError, session_key, wait_key};
use crate::api::hooks::Event;
use crate::api::{Reader, RecordFormat, Sink, tools};
use crate::wire::json::{self, Object};

pub static HOOKS: RecordFormat =
    RecordFormat { recognises, reader: |_| Box::<Hooks>::default(), can_start_at: None };

/// An agent that is killed never says that its session has ended. Past this many, the stale ones go.
const FEW_SESSIONS: usize = 1_000;

#[derive(Default)]
struct Hooks {
    sessions: FxHashMap<Key, Progress>,
    /// How many were left when the stale ones last went.
    fresh: usize,
    /// The hooks that have not been settled, by their ids.
    held: FxHashMap<String, Held>,
    /// The waits of all the hooks that were held or settled here. The first settlement counts.
    known: FxHashSet<Key>,
}

fn recognises(record: &Object<'_>) -> bool {
    if record.has("at_unix_ms") && (record.has("settles") || record.has("exited")) {
        return true;
    }
    if !record.has("at_unix_ms") || !record.has("payload") {
        return false;
    }
    record.has("agent")
        || record.has("event")
        || record.get("payload").get("hook_event_name").exists()
}

impl Reader for Hooks {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let members: Object<'_> = json::read(json)?;
        if let Some(id) = members.get("settles").str() {
            self.settle(&id, &members, out);
            return Ok(());
        }
        if let Some(id) = members.get("exited").str() {
            let at = members.get("at_unix_ms").time().unwrap_or(out.arrived);
            self.end_session(session_key(&id), at, out);
            return Ok(());
        }
        match HookRecord::from_object(members, out.roster()) {
            Ok(record) => self.event(&record, out),
            Err(RecordError::UnknownAgent(name)) => out.unknown("agent", &name),
            Err(error) => out.damaged(error.to_string()),
        }
        Ok(())
    }
}

impl Hooks {
    fn event(&mut self, record: &HookRecord<'_>, out: &mut Sink<'_>) {
        let context = Context::new(record, out.arrived);
        let session = context.session;
        if out.is_new(session) {
            let cwd = Ranked::new(Rank::Mentioned, record.hook.cwd.clone());
            let about = About::new(record.agent, &record.hook.session);
            out.about(session, About { cwd, channels: DIALECT.channel.into(), ..about });
        }

        if self.sessions.len() >= FEW_SESSIONS.max(2 * self.fresh) {
            self.sessions.retain(|_, progress| !progress.is_stale(context.at));
            self.fresh = self.sessions.len();
        }
        let progress = self.sessions.entry(session).or_default();
        progress.heard = context.at;
        let mut held = None;
        match &record.hook.event {
            Event::Prompt { text, author } => progress.start_turn(*text, *author, &context, out),
            Event::CallAnnounced(call) => progress.announce_call(call, &context, out),
            Event::BeforeCall(call) => held = progress.start_call(call, &context, out),
            Event::BeforeQuestions(call) => {
                let stop = progress.start_call(call, &context, out);
                held = stop.or_else(|| Some(progress.ask(call, &context, out)));
            }
            Event::PermissionRequest(call) => held = Some(progress.ask(call, &context, out)),
            Event::DialogOpened { call, title, why_not } => {
                let wait = progress.open_dialog(call.as_ref(), &context, out);
                let title = out.json(Field::Input, *title);
                out.fact(session, wait.with(title).note(Note::Unanswerable, Some(why_not)));
            }
            Event::DialogClosed { outcome } => progress.close_dialog(*outcome, &context, out),
            Event::AfterCall(call) => progress.end_call(call, &context, out),
            Event::BeforeRequest => progress.close_prompts(&context, out),
            Event::TurnEnd { outcome, open_prompts_were_refused } => {
                if *open_prompts_were_refused {
                    progress.refuse_prompts(&context, out);
                }
                progress.end_turn(*outcome, &context, out);
            }
            Event::Idle => {
                progress.forget_calls(&context);
                let is_own =
                    |held: &Held| held.session == session && held.subagent == context.subagent;
                self.give_up_stops(is_own, context.at, out);
            }
            Event::SubagentStart { task } => {
                progress.start_subagent(task.as_deref(), &context, out)
            }
            Event::SubagentEnd => progress.end_subagent(&context, out),
            Event::SessionEnd => self.end_session(session, context.at, out),
            Event::Ignored => {}
            Event::Unknown(name) => out.unknown("hook", name),
        }
        if let Some(held) = held
            && let Some(id) = record.members.get("id").str()
        {
            self.known.insert(held.wait);
            self.held.insert(id.into_owned(), held);
        }
    }

    fn end_session(&mut self, session: Key, at: Time, out: &mut Sink<'_>) {
        self.give_up_stops(|held| held.session == session, at, out);
        self.held.retain(|_, held| held.session != session);
        self.sessions.remove(&session);
        out.observe(session, Observation::Over(at));
    }

    /// Ends the stops that their agent no longer waits for, so that viewers let go of their hooks.
    fn give_up_stops(&mut self, is_meant: impl Fn(&Held) -> bool, at: Time, out: &mut Sink<'_>) {
        for (_, held) in self.held.extract_if(|_, held| held.is_stop && is_meant(held)) {
            let stop = Fact::new(Kind::Wait, &DIALECT, held.wait);
            out.mention(held.session, stop.until(at).ended(Outcome::Unfinished));
        }
    }

    fn settle(&mut self, id: &str, record: &Object<'_>, out: &mut Sink<'_>) {
        let held = self.held.remove(id);
        let (session, wait, is_stop) = match &held {
            Some(held) => (held.session, held.wait, held.is_stop),
            // The hook's own record is in an earlier keeper's segment of the journal.
            None => {
                let Some(session) = record.get("session").str() else { return };
                let session = session_key(&session);
                let wait = wait_key(session, id);
                if !self.known.insert(wait) {
                    return;
                }
                (session, wait, record.get("was_stopped").is_true())
            }
        };
        let at = record.get("at_unix_ms").time().unwrap_or(out.arrived);
        let (outcome, decided_by) = match &*record.get("outcome").text() {
            "allowed" => (Outcome::Completed, "you, in spanwatch"),
            "denied" => (Outcome::Rejected, "you, in spanwatch"),
            "denied unattended" => (Outcome::Rejected, "nobody, so it was denied"),
            _ => {
                // A prompt that is handed back goes on in the agent's own dialog.
                if !is_stop {
                    return;
                }
                (Outcome::Unfinished, "nobody, so the agent asks")
            }
        };
        let edited = record.get("input");
        let wait = Fact::new(Kind::Wait, &DIALECT, wait)
            .until(at)
            .ended(outcome)
            .note("decided by", Some(decided_by))
            .note("edited to", edited.json().and_then(tools::headline));
        out.mention(session, wait);

        let Some(Held { call, .. }) = held else { return };
        let progress = self.sessions.entry(session).or_default();
        if let Some(input) = edited.json()
            && let Some(before) = progress.change_input(call, input)
        {
            let headline = tools::headline(&before);
            let call = Fact::new(Kind::Tool, &DIALECT, call)
                .with([tools::input(input, out).at(Some(at))])
                .note(Note::EditedFrom, headline.as_deref().or(Some("other arguments")));
            out.mention(session, call);
        }
        if outcome == Outcome::Rejected {
            out.mention(session, Fact::new(Kind::Tool, &DIALECT, call).until(at).ended(outcome));
            progress.forget_call(call);
        }
    }
}

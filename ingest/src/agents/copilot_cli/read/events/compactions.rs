//! Compactions. Each is one request, which has no usage record of its own.

use rustc_hash::FxHashMap;
use spanwatch_model::{Author, Content, Field, Hint, Key, Kind, Outcome, Purpose, Report, Role};

use super::event::Event;
use super::requests::{self, Counts};
use super::turns::Turns;
use crate::api::Sink;
use crate::formats::session_file::compaction;

#[derive(Default)]
pub struct Compactions {
    /// For the main agent, and for each subagent.
    running: FxHashMap<Option<Key>, Running>,
}

struct Running {
    key: Key,
    /// The turn of the `/compact` that began it.
    command: Option<Key>,
}

impl Compactions {
    pub fn start(&mut self, turns: &Turns, event: &Event<'_>, out: &mut Sink<'_>) {
        // Older versions do not say what set it off.
        let is_manual = match event.get("trigger").str() {
            Some(trigger) => trigger == "manual",
            None => event.agent.is_none() && !turns.is_open(),
        };
        let mut running = Running { key: event.key, command: None };
        let mut node = compaction(event.dialect, event.key, None).starting(event.at);
        if is_manual {
            let key = event.key.as_role(Role::Turn);
            let turn = event.fact(Kind::Turn, key).starting(event.at).written_by(Author::Command);
            out.fact(event.session, turn.with([Content::inline(Field::Prompt, "/compact")]));
            running.command = Some(key);
            node = node.under(key);
        } else {
            node = node.under(event.agent.or(event.turn)).hint(Hint::Automatic);
        }
        out.fact(event.session, node);
        self.running.insert(event.agent, running);
    }

    pub fn complete(&mut self, counts: Counts, event: &Event<'_>, out: &mut Sink<'_>) {
        let Running { key, command } =
            self.running.remove(&event.agent).unwrap_or(Running { key: event.key, command: None });
        let parent = command.or(event.agent).or(event.turn);
        let has_failed = event.get("success").bool() == Some(false);
        let outcome = if has_failed { Outcome::Failed } else { Outcome::Completed };
        let sizes =
            event.get("preCompactionTokens").u64().zip(event.get("postCompactionTokens").u64());
        let node = compaction(event.dialect, key, sizes)
            .under(parent)
            .until(event.at)
            .ended(outcome)
            .with(out.json(Field::Output, event.get("summaryContent")))
            .with(out.json(Field::Error, event.get("error")));
        out.fact(event.session, node);
        if let Some(turn) = command {
            out.mention(event.session, event.fact(Kind::Turn, turn).until(event.at).ended(outcome));
        }

        let usage = event.get("compactionTokensUsed").object();
        if usage.0.is_empty() {
            return;
        }
        let id = event.line.id.text();
        let mut request = event.fact(Kind::Request, event.key.as_role(Role::Request)).under(parent);
        if !id.is_empty() {
            request = request.with_id(&id).also(Key::new(Role::Request, &*id)).hint(Hint::GlobalId);
        }
        let request = requests::finished(request, &usage, event.at);
        out.fact(event.session, request.made_for(Purpose::Compaction));
        // The totals at shutdown leave it out.
        if counts == Counts::AtShutdown {
            let report = Report {
                key: event.key,
                channel: event.dialect.channel,
                at: Some(event.at),
                usage: requests::tokens(&usage).into(),
                llm_requests: Some(1),
            };
            out.report(event.session, report);
        }
    }
}

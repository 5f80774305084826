//! Permission requests and forms, as waits under their calls.

use rustc_hash::{FxHashMap, FxHashSet};
use spanwatch_model::{Fact, Field, Key, Kind, Outcome, Role, WaitReason};

use super::Event;
use crate::agents::opencode::read::conversation::Conversation;
use crate::agents::opencode::read::keys;
use crate::api::Sink;
use crate::wire::json::Raw;

/// Those of one turn.
#[derive(Default)]
pub struct Prompts {
    /// Each with its call, if it has one.
    waits: FxHashMap<Key, Option<Key>>,
    /// The calls that have been asked about. One can be asked about twice, as for a folder outside
    /// the project and then for the command.
    calls: FxHashSet<Key>,
}

impl Prompts {
    pub fn read(&mut self, event: &Event<'_>, conversation: &Conversation, out: &mut Sink<'_>) {
        let data = &event.data;
        let key = keys::wait(&data.get("requestID").or(data.get("id")).text());
        let wait = Fact::new(Kind::Wait, conversation.dialect, key);
        let outcome = match event.kind {
            "permission.asked" => {
                let resources: Vec<_> =
                    data.get("resources").items().into_iter().map(Raw::text).collect();
                let asks = format!("{} {}", data.get("action").text(), resources.join(", "));
                let wait = wait.with([out.text(Field::Input, &asks)]);
                return self.open(wait, data.get("source"), event, conversation, out);
            }
            "form.created" => {
                let source = data.get("metadata").get("tool");
                let mut wait = wait.waiting_for(WaitReason::Question);
                if !source.exists() {
                    wait = wait.with(out.json(Field::Input, data.get("title")));
                }
                return self.open(wait, source, event, conversation, out);
            }
            "permission.replied" if data.get("reply").is("reject") => Outcome::Rejected,
            "permission.replied" | "form.replied" => Outcome::Completed,
            "form.cancelled" => Outcome::Rejected,
            other => return out.unknown("event", other),
        };
        let Some(call) = self.waits.remove(&key) else { return };
        out.mention(conversation.session, wait.until(event.at).ended(outcome));
        // A question that is dismissed with a reason ends like any call that fails.
        if outcome == Outcome::Rejected
            && let Some(call) = call
        {
            let call = Fact::new(Kind::Tool, conversation.dialect, call);
            out.mention(conversation.session, call.ended(outcome));
        }
    }

    /// `source` names the call, if there is one.
    fn open(
        &mut self,
        mut wait: Fact,
        source: Raw<'_>,
        event: &Event<'_>,
        conversation: &Conversation,
        out: &mut Sink<'_>,
    ) {
        let call =
            source.get("id").str().map(|id| keys::call(&source.get("messageID").text(), &id));
        self.waits.insert(wait.key(), call);
        if let Some(call) = call {
            wait = wait.under(call);
            // The database knows a call's first wait by the call's key.
            if self.calls.insert(call) {
                wait = wait.also(call.as_role(Role::Wait));
            }
        }
        let wait = wait.under(conversation.parent()).asked().starting(event.at);
        out.fact(conversation.session, wait);
    }
}

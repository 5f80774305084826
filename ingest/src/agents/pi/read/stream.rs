//! The events of `pi --mode json`. Several repeat a message, which is taken from `message_end`
//! alone. The others show it early.

use rustc_hash::FxHashMap;
use spanwatch_model::{Fact, Field, Key, Kind};

use super::conversation::Conversation;
use crate::api::Sink;
use crate::formats::run::Growing;
use crate::formats::session_tree::text_of;
use crate::wire::json::Object;

#[derive(Default)]
pub struct Stream {
    /// The one whose reply is arriving.
    request: Option<Key>,
    /// Its text and thinking so far, by position in the reply.
    blocks: FxHashMap<u32, Growing>,
}

impl Stream {
    pub fn event(
        &mut self,
        event: &Object<'_>,
        conversation: &mut Conversation,
        out: &mut Sink<'_>,
    ) {
        match &*event.get("type").text() {
            "message_start" => self.start_message(event.get("message").object(), conversation, out),
            "message_update" => {
                self.grow(&event.get("assistantMessageEvent").object(), conversation, out)
            }
            "message_end" => {
                let message = conversation.bare_message(event.get("message").object());
                conversation.message(message, out);
            }
            "tool_execution_update" => show_output(event, conversation, out),
            "compaction_end" => {
                let transcript = &conversation.transcript;
                let result = event.get("result");
                if let Some(json) = result.json() {
                    let key = transcript.session.and(json);
                    transcript.compaction(&result.object(), key, transcript.latest(), out);
                }
            }
            "session_info_changed" => {
                conversation.transcript.rename(event, conversation.transcript.latest(), out)
            }
            "agent_start"
            | "agent_end"
            | "agent_settled"
            | "turn_start"
            | "turn_end"
            | "tool_execution_start"
            | "tool_execution_end"
            | "auto_retry_start"
            | "auto_retry_end"
            | "compaction_start"
            | "entry_appended"
            | "queue_update"
            | "thinking_level_changed" => {}
            other => out.unknown("event", other),
        }
    }

    fn start_message(
        &mut self,
        members: Object<'_>,
        conversation: &Conversation,
        out: &mut Sink<'_>,
    ) {
        self.request = None;
        self.blocks.clear();
        if members.get("role").is("assistant") {
            let request = conversation.transcript.request(&conversation.bare_message(members));
            self.request = Some(request.key());
            out.fact(conversation.transcript.session, request);
        }
    }

    fn grow(&mut self, update: &Object<'_>, conversation: &Conversation, out: &mut Sink<'_>) {
        let field = match &*update.get("type").text() {
            "text_delta" => Field::Reply,
            "thinking_delta" => Field::Thinking,
            _ => return,
        };
        let Some(request) = self.request else { return };
        let slot = update.get("contentIndex").u64().unwrap_or(0) as u32;
        let block = self.blocks.entry(slot).or_default();
        if block.push(&update.get("delta").text()) {
            let so_far = out.text(field, block.text()).in_slot(slot);
            let request = Fact::new(Kind::Request, conversation.transcript.dialect, request);
            out.mention(conversation.transcript.session, request.with([so_far]));
        }
    }
}

/// What a running call has printed so far.
fn show_output(event: &Object<'_>, conversation: &Conversation, out: &mut Sink<'_>) {
    let Some(call) = conversation.transcript.unanswered(&event.get("toolCallId").text()) else {
        return;
    };
    let output = text_of(Field::Output, event.get("partialResult").get("content"), out);
    let call = Fact::new(Kind::Tool, conversation.transcript.dialect, call);
    out.mention(conversation.transcript.session, call.with(output));
}

//! The events of requests and calls.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use spanwatch_model::{Fact, Field, Hint, Outcome, Purpose, Time};

use super::Event;
use crate::agents::opencode::read::call::{Call, Status};
use crate::agents::opencode::read::conversation::Conversation;
use crate::agents::opencode::read::keys;
use crate::agents::opencode::read::step::{self, StepError};
use crate::api::Sink;
use crate::formats::run::Growing;
use crate::wire::json::Raw;

/// What is under way in one turn.
#[derive(Default)]
pub struct Work {
    /// The texts of the latest reply, by their field and position.
    texts: FxHashMap<(Field, u32), Growing>,
    /// Whether the latest reply has arrived in full.
    is_streamed: bool,
    /// By their ids. Only a call's first events have its name and input.
    calls: FxHashMap<String, OpenCall>,
    /// The id of the compaction's message.
    compaction: Option<String>,
}

#[derive(Default)]
struct OpenCall {
    name: String,
    input: String,
    start: Option<Time>,
}

impl Work {
    pub fn read(&mut self, event: &Event<'_>, conversation: &mut Conversation, out: &mut Sink<'_>) {
        let data = &event.data;
        let message = message_of(event);
        let request = conversation.mention_request(&message);
        let request = match event.kind {
            "session.step.started" => {
                self.texts.clear();
                self.is_streamed = false;
                let start = data.get("started").time().or(event.at);
                step::with_model(conversation.request(&message, start, out), data)
            }
            "session.step.streamed" => {
                self.is_streamed = true;
                request.until(event.at).ended(Outcome::Completed)
            }
            "session.step.ended" | "session.step.failed" => {
                self.end_step(request, event, conversation, out)
            }
            // `attempt` is the number of the next one.
            "session.retry.scheduled" => request
                .retried(data.get("attempt").u64().unwrap_or(2).saturating_sub(1))
                .note("retried after", data.get("error").get("message").str()),
            "session.text.delta" | "session.reasoning.delta" => {
                let (field, slot) = place_of_text(event);
                let text = self.texts.entry((field, slot)).or_default();
                if !text.push(&data.get("delta").text()) {
                    return;
                }
                request.with([out.text(field, text.text()).in_slot(slot)])
            }
            "session.text.ended" | "session.reasoning.ended" => {
                let (field, slot) = place_of_text(event);
                request.with(out.json(field, data.get("text")).map(|text| text.in_slot(slot)))
            }
            "session.text.started" | "session.reasoning.started" => return,
            kind if kind.starts_with("session.tool.") => {
                return self.call(event, conversation, out);
            }
            kind if kind.starts_with("session.compaction.") => {
                return self.compaction(event, conversation, out);
            }
            other => return out.unknown("event", other),
        };
        out.fact(conversation.session, request);
    }

    fn end_step(
        &self,
        mut request: Fact,
        event: &Event<'_>,
        conversation: &mut Conversation,
        out: &mut Sink<'_>,
    ) -> Fact {
        if let Some(error) = StepError::of(event.data.get("error")) {
            // Once the reply is in, it is a call that is interrupted or denied. A reader that began
            // after that knows it by the tokens.
            let was_answered = self.is_streamed || event.data.has("tokens");
            if !was_answered || error.outcome() == Outcome::Failed {
                request = request.until(event.at).ended(error.outcome()).with(error.text(out));
            }
        } else if event.data.get("finish").is(step::FOR_TOOLS) {
            conversation.expect_step();
            request = request.hint(Hint::AsksForTools);
        }
        request.used(step::usage(&event.data))
    }

    fn call(&mut self, event: &Event<'_>, conversation: &Conversation, out: &mut Sink<'_>) {
        let data = &event.data;
        let id = data.get("id").text();
        let message = message_of(event);
        let status = match event.kind {
            "session.tool.input.started" => {
                let name = data.get("name").text().into();
                self.calls.insert(id.into(), OpenCall { name, ..OpenCall::default() });
                return;
            }
            "session.tool.input.delta" | "session.tool.input.ended" => return,
            "session.tool.progress" => {
                let call = keys::call(&message, &id);
                return Call::of_result(data).link_subagent(call, conversation, out);
            }
            "session.tool.called" => Status::Running,
            "session.tool.success" => Status::Completed,
            "session.tool.failed" => Status::Error,
            other => return out.unknown("event", other),
        };
        // How a call went depends on what it was, so one whose start was missed is left to the
        // database.
        let Some(mut open) = self.calls.remove(&*id) else { return };
        if status == Status::Running {
            open.input = data.get("input").json().unwrap_or_default().into();
            open.start = event.at;
        }
        let call = Call {
            id: id.clone(),
            name: open.name.as_str().into(),
            status,
            input: Raw::of(&open.input),
            start: open.start.or(event.at),
            end: if status == Status::Running { None } else { event.at },
            ..Call::of_result(data)
        };
        call.report(&message, conversation, out);
        if status == Status::Running {
            self.calls.insert(id.into(), open);
        }
    }

    fn compaction(
        &mut self,
        event: &Event<'_>,
        conversation: &mut Conversation,
        out: &mut Sink<'_>,
    ) {
        let data = &event.data;
        if event.kind == "session.compaction.started" {
            // An automatic one does not name its message, and is left to the database.
            self.compaction = data.get("inputID").str().map(String::from);
            let Some(id) = &self.compaction else { return };
            if !data.get("reason").is("auto") {
                let command = conversation.compact_command(id, event.at);
                out.mention(conversation.session, command);
            }
            let request = conversation.mention_request(id).made_for(Purpose::Compaction);
            return out.fact(conversation.session, request.starting(event.at));
        }
        if event.kind == "session.compaction.delta" {
            return;
        }
        let Some(id) = self.compaction.take() else { return };
        let error = StepError::of(data.get("error"));
        let request = step::with_model(conversation.mention_request(&id), data)
            .until(event.at)
            .ended(error.as_ref().map_or(Outcome::Completed, StepError::outcome))
            .used(step::usage(data))
            .with(out.json(Field::Reply, data.get("text")))
            .with(error.and_then(|error| error.text(out)));
        out.fact(conversation.session, request);
    }
}

fn message_of<'a>(event: &Event<'a>) -> Cow<'a, str> {
    event.data.get("assistantMessageID").text()
}

fn place_of_text(event: &Event<'_>) -> (Field, u32) {
    let field =
        if event.kind.starts_with("session.text.") { Field::Reply } else { Field::Thinking };
    (field, event.data.get("ordinal").u64().unwrap_or(0) as u32)
}

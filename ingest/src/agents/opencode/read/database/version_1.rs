//! The rows of `message`, each with its rows of `part`.

use spanwatch_model::{Author, Content, Field, Hint, Note, Outcome, Purpose, Time};

use super::MessageRow;
use crate::agents::opencode::read::call::Call;
use crate::agents::opencode::read::conversation::Conversation;
use crate::agents::opencode::read::step::{self, StepError};
use crate::api::Sink;
use crate::wire::json::Object;

/// What the parts of an assistant's message add up to.
#[derive(Default)]
struct Reply {
    texts: Vec<Content>,
    /// When the model was last seen to write.
    last_output: Option<Time>,
    has_calls: bool,
    ends_turn: bool,
}

pub fn read(row: &MessageRow<'_>, conversation: &mut Conversation, out: &mut Sink<'_>) {
    match row.message.kind.as_str() {
        "user" => prompt(row, conversation, out),
        "assistant" => step(row, conversation, out),
        other => out.unknown("message role", other),
    }
}

fn prompt(row: &MessageRow<'_>, conversation: &mut Conversation, out: &mut Sink<'_>) {
    let mut typed = Vec::new();
    let mut injected = Vec::new();
    let mut compaction = None;
    row.each_part(out, |part, out| match &*part.get("type").text() {
        "text" if part.get("synthetic").is_true() => {
            injected.extend(out.json(Field::Prompt, part.get("text")));
        }
        "text" => typed.extend(out.json(Field::Prompt, part.get("text"))),
        "subtask" => typed.extend(out.json(Field::Prompt, part.get("prompt"))),
        "compaction" => compaction = Some(part.get("auto")),
        "file" | "agent" => {}
        other => out.unknown("part type", other),
    });

    let id = &row.message.position.id;
    let created = row.message.created;
    let prompt = match compaction {
        Some(automatic) if automatic.is_true() => return conversation.expect_step(),
        Some(_) => conversation.compact_command(id, created),
        None if !typed.is_empty() => conversation.prompt(id, Author::Person).with(in_slots(typed)),
        // A message is written before its parts, and the typed text can follow an injected one.
        None if !row.is_superseded => return,
        None if injected.is_empty() => conversation.prompt(id, Author::Person),
        None => conversation.prompt(id, Author::Agent).with(in_slots(injected)),
    };
    out.fact(conversation.session, prompt.starting(created));
}

/// One request, and the calls that it asks for.
fn step(row: &MessageRow<'_>, conversation: &mut Conversation, out: &mut Sink<'_>) {
    let id = &row.message.position.id;
    let data = &row.data;
    let is_compaction = data.get("summary").is_true();
    let is_automatic = is_compaction && conversation.is_between_steps();
    let mut request = conversation.request(id, row.time("created"), out);
    let mut reply = Reply::default();
    row.each_part(out, |part, out| reply.add(part, id, conversation, out));

    let completed = row.time("completed");
    let error = StepError::of(data.get("error"));
    let broke_off = error.as_ref().map(StepError::outcome);
    if reply.has_calls && broke_off != Some(Outcome::Failed) {
        // The message is complete only once its calls are.
        request = request.until(reply.last_output).end_estimated().ended(Outcome::Completed);
    } else if completed.is_some() {
        request = request.until(completed).ended(broke_off.unwrap_or(Outcome::Completed));
    }
    // It has zeros until then.
    let usage = step::usage(data);
    if completed.is_some() {
        request = request.used(usage);
    }
    let is_final = completed.is_some() || row.is_superseded;
    if reply.has_calls && is_final && usage.tokens.total() <= Some(0) {
        request = request.with([step::lost_usage()]);
    }
    if is_compaction {
        request = request.made_for(Purpose::Compaction);
    }
    if is_automatic {
        request = request.hint(Hint::Automatic);
    }
    let request = request
        .named(data.get("modelID").text())
        .note(Note::Provider, data.get("providerID").str())
        .note(Note::StopReason, data.get("finish").str())
        .with(reply.texts)
        .with(error.as_ref().and_then(|error| error.text(out)));
    out.fact(conversation.session, request);

    if completed.is_none() {
        return;
    }
    if let Some(outcome) = broke_off {
        conversation.end_turn(outcome, completed, out);
    } else if reply.ends_turn {
        conversation.end_turn(Outcome::Unfinished, completed, out);
    } else if reply.has_calls || is_automatic {
        conversation.expect_step();
    }
}

impl Reply {
    fn add(
        &mut self,
        part: &Object<'_>,
        message: &str,
        conversation: &Conversation,
        out: &mut Sink<'_>,
    ) {
        let field = match &*part.get("type").text() {
            "text" => Field::Reply,
            "reasoning" => Field::Thinking,
            "tool" => {
                let call = Call::of_part(part);
                call.report(message, conversation, out);
                self.has_calls |= call.start.is_some();
                self.ends_turn |= call.ends_turn();
                self.last_output = self.last_output.max(call.start);
                return;
            }
            // `step-finish` repeats the message's tokens.
            "step-start" | "step-finish" | "patch" | "snapshot" | "retry" | "file" => return,
            other => return out.unknown("part type", other),
        };
        let slot = self.texts.len() as u32;
        self.texts.extend(out.json(field, part.get("text")).map(|text| text.in_slot(slot)));
        self.last_output = self.last_output.max(part.get("time").get("end").time());
    }
}

fn in_slots(texts: Vec<Content>) -> impl Iterator<Item = Content> {
    (0..).zip(texts).map(|(slot, text)| text.in_slot(slot))
}

//! The rows of `session_message`.

use spanwatch_model::{
    Author, Content, Fact, Field, Hint, Key, Kind, Note, Outcome, Purpose, Role,
};

use super::MessageRow;
use crate::agents::opencode::read::call::Call;
use crate::agents::opencode::read::conversation::Conversation;
use crate::agents::opencode::read::shell_report::ShellReport;
use crate::agents::opencode::read::step::{self, StepError};
use crate::api::Sink;
use crate::wire::json::Object;

pub fn read(row: &MessageRow<'_>, conversation: &mut Conversation, out: &mut Sink<'_>) {
    match row.message.kind.as_str() {
        "user" => {
            let text = conversation.prompt_text(row.data.get("text"), out);
            let prompt = conversation.prompt(&row.message.position.id, Author::Person);
            out.fact(conversation.session, prompt.starting(row.message.created).with(text));
        }
        "assistant" => step(row, conversation, out),
        "idle" => {
            let outcome = match &*row.data.get("outcome").text() {
                "failed" => Outcome::Failed,
                "interrupted" => Outcome::Unfinished,
                _ => Outcome::Completed,
            };
            conversation.end_turn(outcome, row.message.created, out);
        }
        "compaction" => compaction(row, conversation, out),
        "shell" => own_command(row, conversation, out),
        "synthetic" => {
            if let Some(report) = ShellReport::of(&row.data, out) {
                report.deliver(&row.message.position.id, row.message.created, conversation, out);
            }
        }
        "system" | "skill" | "agent-switched" | "model-switched" | "location-switched" => {}
        other => out.unknown("message type", other),
    }
}

/// One request, and the calls that it asks for.
fn step(row: &MessageRow<'_>, conversation: &mut Conversation, out: &mut Sink<'_>) {
    let id = &row.message.position.id;
    let data = &row.data;
    let request = conversation.request(id, row.time("created"), out);

    let mut texts = Vec::new();
    let mut slot = 0;
    let mut read_item = |item: &Object<'_>, out: &mut Sink<'_>| {
        let text = content_item(item, id, conversation, out);
        texts.extend(text.map(|text| text.in_slot(slot)));
        slot += 1;
    };
    row.each_part(out, &mut read_item);
    for item in data.get("content").items() {
        read_item(&item.object(), out);
    }

    let error = StepError::of(data.get("error"));
    let streamed = row.time("streamed");
    let outcome = match error.as_ref().map(StepError::outcome) {
        // It was a call that was interrupted or denied, and not the request.
        Some(Outcome::Unfinished) | None if streamed.is_some() => Some(Outcome::Completed),
        None if !row.is_open() => Some(Outcome::Completed),
        outcome => outcome,
    };
    let mut request = step::with_model(request, data)
        .until(streamed.or(row.time("completed")))
        .ended(outcome)
        .used(step::usage(data))
        .note(Note::StopReason, data.get("rawFinish").str())
        .with(texts)
        .with(error.as_ref().and_then(|error| error.text(out)));
    if streamed.is_some() && !data.has("tokens") && (row.is_superseded || !row.is_open()) {
        request = request.with([step::lost_usage()]);
    }
    let asks_for_tools = data.get("finish").is(step::FOR_TOOLS);
    if asks_for_tools {
        request = request.hint(Hint::AsksForTools);
    }
    out.fact(conversation.session, request);

    if let Some(error) = error {
        // A denial ends the turn with no `idle` row.
        if error.outcome() == Outcome::Unfinished {
            conversation.end_turn(Outcome::Unfinished, row.time("completed"), out);
        }
    } else if asks_for_tools && streamed.is_some() {
        // A row that came from version 1 has no `streamed`, and its turn no `idle` row to end it.
        conversation.expect_step();
    }
}

/// Reports a call, and returns a text.
fn content_item(
    item: &Object<'_>,
    message: &str,
    conversation: &Conversation,
    out: &mut Sink<'_>,
) -> Option<Content> {
    match &*item.get("type").text() {
        "text" => return out.json(Field::Reply, item.get("text")),
        "reasoning" => return out.json(Field::Thinking, item.get("text")),
        "tool" => Call::of_item(item).report(message, conversation, out),
        other => out.unknown("content type", other),
    }
    None
}

fn compaction(row: &MessageRow<'_>, conversation: &mut Conversation, out: &mut Sink<'_>) {
    let id = &row.message.position.id;
    let data = &row.data;
    let is_automatic = data.get("reason").is("auto");
    if !is_automatic {
        let command = conversation.compact_command(id, row.message.created);
        out.mention(conversation.session, command);
    }
    let outcome = match &*data.get("status").text() {
        "completed" => Some(Outcome::Completed),
        "failed" => StepError::of(data.get("error")).map(|error| error.outcome()),
        _ => None,
    };
    let mut request = step::with_model(conversation.mention_request(id), data)
        .made_for(Purpose::Compaction)
        .starting(row.message.created)
        .used(step::usage(data))
        .with(out.json(Field::Reply, data.get("summary")))
        .with(StepError::of(data.get("error")).and_then(|error| error.text(out)));
    if outcome.is_some() {
        request = request.until(row.message.updated).ended(outcome);
    }
    if is_automatic {
        request = request.hint(Hint::Automatic);
    }
    out.fact(conversation.session, request);
}

/// A command that the user ran with `!`.
fn own_command(row: &MessageRow<'_>, conversation: &Conversation, out: &mut Sink<'_>) {
    let data = &row.data;
    let key = Key::new(Role::Record, &row.message.position.id);
    let has_failed = data.get("exit").i64().is_some_and(|code| code != 0);
    let output = data.get("output");
    let command = Fact::new(Kind::Other, conversation.dialect, key)
        .under(conversation.parent())
        .named("your command")
        .starting(row.message.created)
        .until(row.time("completed"))
        .ended(has_failed.then_some(Outcome::Failed))
        .with(out.json(Field::Input, data.get("command")))
        .with(out.json(Field::Output, output.get("output").or(output)));
    out.fact(conversation.session, command);
}

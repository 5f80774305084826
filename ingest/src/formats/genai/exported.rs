//! The spans that `spanwatch export` writes. They follow the GenAI conventions, and say outright
//! under `spanwatch.` what has to be inferred for other producers, so that an export reads back as
//! the tree that it was made from.

use serde::Deserialize;
use spanwatch_model::{
    About, Author, Cause, Channel, Content, Counted, Dialect, Fact, Field, Hint, Key, Kind,
    Lifetime, Note, Observation, Outcome, Purpose, Rank, Ranked, Remedy, Report, Role, Usage,
    WaitReason,
};

use super::dialect::dialect;
use super::usage;
use crate::api::{Sink, tools};
use crate::wire::otlp::{Attributes, KeyValue, Scope, Span};

static LEFT_OUT: Remedy = Remedy::new(
    Cause::NotRecorded,
    "This was withheld by the agent, or left out of the export.",
    &[],
);

/// One for each set of things that the source counted, so that what was unknown there does not
/// become zero.
static DIALECTS: [Dialect; Counted::all().bits() as usize + 1] = {
    let mut dialects = [const { dialect("spanwatch export", Channel::Spans) }; _];
    let mut bits = 0;
    while bits < dialects.len() {
        dialects[bits].counts = Counted::from_bits_truncate(bits as u8);
        bits += 1;
    }
    dialects
};

/// Returns whether the span is one of an export.
pub fn read(scope: &Scope, span: &Span, out: &mut Sink<'_>) -> bool {
    let attributes = &span.attributes[..];
    let Some((kind, id)) =
        attributes.str("spanwatch.kind").zip(attributes.str("gen_ai.conversation.id"))
    else {
        return false;
    };
    let session = Key::new(Role::Session, id.as_bytes());
    if out.is_new(session) {
        out.about(session, about(&id, &scope.resource));
    }
    out.observe(session, Observation::Over(span.end().unwrap_or(out.arrived)));
    if let Some(kind) = Kind::ALL.into_iter().find(|known| known.name() == kind) {
        let node = node(kind, scope, span, out);
        out.fact(session, node);
    } else if kind == "totals" {
        let report = Report {
            key: session,
            channel: Channel::Spans,
            at: span.end(),
            usage: usage_in(attributes),
            llm_requests: attributes.u64("spanwatch.requests"),
        };
        out.report(session, report);
    } else {
        out.unknown("kind of exported span", &kind);
    }
    true
}

fn about(id: &str, resource: &[KeyValue]) -> About {
    let own = |key| Ranked::new(Rank::Own, resource.str(key));
    About {
        version: own("service.version"),
        title: own("spanwatch.title"),
        cwd: own("process.working_directory"),
        ..About::new(&resource.text("service.name"), id)
    }
}

fn node(kind: Kind, scope: &Scope, span: &Span, out: &mut Sink<'_>) -> Fact {
    let attributes = &span.attributes[..];
    let counted =
        Counted::from_bits_truncate(scope.resource.u64("spanwatch.counted").unwrap_or(0) as u8);
    let outcome = match &*attributes.text("spanwatch.status") {
        "completed" => Outcome::Completed,
        "failed" => Outcome::Failed,
        "rejected" => Outcome::Rejected,
        _ => Outcome::Unfinished,
    };

    let id = ["gen_ai.tool.call.id", "gen_ai.response.id", "gen_ai.agent.id"]
        .iter()
        .find_map(|key| attributes.str(key));
    let mut node = Fact::new(kind, &DIALECTS[usize::from(counted.bits())], span.key())
        .under(span.parent())
        .with_id(id.unwrap_or_default())
        .named(attributes.text("spanwatch.name"))
        .starting(span.start())
        .until(span.end())
        .ended(outcome)
        .retried(attributes.u64("spanwatch.retries").unwrap_or(0))
        .used(usage_in(attributes));
    if kind != Kind::Request {
        node = node.note(Note::Model, attributes.str("gen_ai.request.model"));
    }
    if kind == Kind::Tool {
        node = node.classed(out.tools().class(&attributes.text("spanwatch.name")));
    }
    node = described(node, &attributes.text("spanwatch.flags"));
    for label in Note::PRICING {
        node = node
            .note(label, attributes.str(&format!("spanwatch.{}", label.name().replace(' ', "_"))));
    }
    if attributes.bool("spanwatch.abandoned") == Some(true) {
        node = node.hint(Hint::Abandoned);
    }
    if attributes.text("spanwatch.withheld").split(' ').any(|name| name == Field::Usage.name()) {
        node = node.with([Content::withheld(Field::Usage, &LEFT_OUT)]);
    }
    for field in
        [Field::Prompt, Field::Thinking, Field::Reply, Field::Input, Field::Output, Field::Error]
    {
        node = node.with(content(span, kind, field, out));
    }
    node
}

fn content(span: &Span, kind: Kind, field: Field, out: &mut Sink<'_>) -> Option<Content> {
    let withheld = span.attributes.text("spanwatch.withheld");
    let is_incomplete = withheld.split(' ').any(|name| name == field.name());
    let Some(text) = text(span, kind, field) else {
        return is_incomplete.then(|| Content::withheld(field, &LEFT_OUT));
    };
    let content =
        if field == Field::Input { tools::input(&text, out) } else { out.text(field, &text) };
    Some(if is_incomplete { content.cut(&LEFT_OUT) } else { content })
}

/// Adds what the words of `spanwatch.flags` say. Of two that disagree, the later is more specific.
fn described(mut node: Fact, flags: &str) -> Fact {
    for flag in flags.split(' ') {
        node = match flag {
            "SIDE" => node.made_for(Purpose::Side),
            "COMPACTION" => node.made_for(Purpose::Compaction),
            "DETACHED" => node.lasting(Lifetime::Background),
            "ASKED" => node.asked(),
            "QUESTION" => node.waiting_for(WaitReason::Question),
            "SIGN_IN" => node.waiting_for(WaitReason::SignIn),
            "DIALOG" => node.waiting_for(WaitReason::Dialog),
            "AUTOMATIC" => node.hint(Hint::Automatic),
            "MAY_HAVE_WAITED" => node.hint(Hint::MayHaveWaited),
            "ANSWER_UNSEEN" => node.hint(Hint::AnswerUnseen),
            "UNTIMED" => node.hint(Hint::Untimed),
            "COMMAND" => node.written_by(Author::Command),
            "INJECTED" => node.written_by(Author::Agent),
            "BOOKKEEPING" => node.bookkeeping(),
            "START_ESTIMATED" => node.start_estimated(),
            "END_ESTIMATED" => node.end_estimated(),
            _ => node,
        };
    }
    node
}

/// Only what is read back. A call's arguments are skipped unparsed, so none can cost a reply its
/// text.
#[derive(Deserialize)]
struct Message {
    parts: Vec<Part>,
}

#[derive(Deserialize)]
struct Part {
    r#type: String,
    content: Option<String>,
}

fn text(span: &Span, kind: Kind, field: Field) -> Option<String> {
    let part = |key, wanted: &str| {
        let messages: Vec<Message> = serde_json::from_str(&span.attributes.str(key)?).ok()?;
        messages.into_iter().next()?.parts.into_iter().find(|part| part.r#type == wanted)?.content
    };
    let own = || span.attributes.str(&format!("spanwatch.{}", field.name())).map(Into::into);
    let conventional = match field {
        // A request's input repeats the prompts and results that have spans of their own.
        Field::Prompt if kind != Kind::Request => part("gen_ai.input.messages", "text"),
        Field::Thinking => part("gen_ai.output.messages", "reasoning"),
        Field::Reply => part("gen_ai.output.messages", "text"),
        Field::Input => span.attributes.str("gen_ai.tool.call.arguments").map(Into::into),
        Field::Output => span.attributes.str("gen_ai.tool.call.result").map(Into::into),
        _ => None,
    };
    conventional.or_else(own)
}

fn usage_in(attributes: &[KeyValue]) -> Usage {
    let small = |key| attributes.u64(key).and_then(|number| number.try_into().ok());
    Usage {
        cache_write_1h: small("spanwatch.cache_write_1h"),
        web_searches: small("spanwatch.web_searches"),
        context_tokens: small("spanwatch.context_tokens"),
        context_window: small("spanwatch.context_window"),
        ..usage::from_attributes(attributes)
    }
}

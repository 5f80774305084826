//! The merged tree as OTLP/JSON spans in the OpenTelemetry GenAI conventions: a trace for each
//! turn.
//!
//! What the conventions have no word for is under `spanwatch.`.

mod attributes;
mod messages;
mod provider;

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use serde_json::{Value, json};
use spanwatch_model::{
    Author, Counted, Detail, Field, Key, Kind, NodeRef, Note, Precision, Session, Status, Step,
    Time, Totals, Turn, WaitReason, hash,
};

use self::attributes::Attributes;
use self::provider::Provider;
pub use self::provider::ProviderOf;
use super::excerpt::Excerpt;
use super::json_list::JsonList;
use super::texts::{CONTENT, Texts};
use crate::text;

const INTERNAL: u8 = 1;
const CLIENT: u8 = 3;
const STATUS_ERROR: u8 = 2;

pub(super) fn write(
    excerpts: &[Excerpt<'_>],
    texts: &Texts<'_>,
    now: Time,
    provider_of: ProviderOf,
    out: &mut dyn Write,
) -> io::Result<()> {
    let scope = json!({"name": "spanwatch", "version": env!("CARGO_PKG_VERSION")});
    write!(out, r#"{{"resourceSpans":["#)?;
    for (index, excerpt) in excerpts.iter().enumerate() {
        let session = excerpt.session;
        if index > 0 {
            write!(out, ",")?;
        }
        let writer =
            Writer { session, id: texts.identifier(&session.id()), texts, now, provider_of };
        write!(out, r#"{{"resource":{}"#, text::inert_json(&writer.resource().to_string()))?;
        write!(out, r#","scopeSpans":[{{"scope":{scope},"spans":["#)?;
        let mut spans = JsonList::new(out, ",");
        for position in excerpt.positions.clone() {
            writer.write_turn(position, &mut spans)?;
        }
        if excerpt.is_whole()
            && let Some(totals) = writer.totals()
        {
            spans.push(&totals)?;
        }
        write!(out, "]}}]}}")?;
    }
    writeln!(out, "]}}")
}

struct Writer<'a> {
    session: &'a Session,
    id: String,
    texts: &'a Texts<'a>,
    now: Time,
    provider_of: ProviderOf,
}

impl Writer<'_> {
    fn resource(&self) -> Value {
        let about = &self.session.about;
        let identifier = |text: Option<&str>| text.map(|text| self.texts.identifier(text));
        let mut attributes = Attributes::default();
        attributes.set("service.name", identifier(about.agent.get().or(Some("unknown_service"))));
        attributes.set("service.version", identifier(about.version.get()));
        attributes.set("process.working_directory", self.texts.line(about.cwd.get()));
        attributes.set("spanwatch.title", self.texts.title(self.session));
        attributes.set("spanwatch.counted", self.session.totals.counted.bits());
        json!({"attributes": attributes.into_json()})
    }

    /// What a fork inherited is counted in the session that it came from, so it is left to that
    /// one's export.
    fn write_turn(&self, position: usize, spans: &mut JsonList<'_>) -> io::Result<()> {
        let turn = &self.session.turns[position];
        let counted: HashSet<usize> = turn.root().spenders().map(|(node, _)| node.index).collect();
        let retries = unlisted_retries(turn);
        let mut inputs = messages::new_inputs(turn);
        for node in turn.nodes().filter(|node| !node.is_copy()) {
            let mut attributes = self.description(node);
            let inputs = inputs.remove(&node.index).unwrap_or_default();
            self.add_messages(node, &inputs, &mut attributes);
            attributes.set("spanwatch.retries", retries.get(&node.index).copied());
            if node.index == 0 && self.session.is_abandoned(position) {
                attributes.set("spanwatch.abandoned", true);
            }
            let context = node.usage().and_then(|usage| usage.context_tokens);
            attributes.set("spanwatch.context_tokens", context);
            if counted.contains(&node.index) {
                self.add_usage(node, &mut attributes);
            }
            spans.push(&self.span(node, attributes))?;
        }
        Ok(())
    }

    fn span(&self, node: NodeRef<'_>, attributes: Attributes) -> Value {
        let name = match operation(node.kind()) {
            Some(operation) => format!("{operation} {}", self.texts.name(node)),
            None => self.texts.name(node),
        };
        let end = node.end().unwrap_or(self.now).max(node.start());
        let mut span = json!({
            "traceId": self.trace_id(node.turn.root().key()),
            "spanId": self.span_id(node.key(), 0),
            "name": name,
            "kind": if node.kind() == Kind::Request { CLIENT } else { INTERNAL },
            "startTimeUnixNano": node.start().nanos().to_string(),
            "endTimeUnixNano": end.nanos().to_string(),
            "attributes": attributes.into_json(),
        });
        if let Some(parent) = node.ancestors().find(|above| !above.is_copy()) {
            span["parentSpanId"] = self.span_id(parent.key(), 0).into();
        }
        if node.status() == Status::Failed {
            let error = self.texts.field(node, Field::Error).unwrap_or_default();
            span["status"] =
                json!({"code": STATUS_ERROR, "message": error.lines().next().unwrap_or_default()});
        }
        span
    }

    fn description(&self, node: NodeRef<'_>) -> Attributes {
        let name = if node.name().is_empty() { None } else { Some(self.texts.name(node)) };
        let id = node.entity().id().map(|id| self.texts.identifier(id));
        let mut attributes = Attributes::default();
        attributes.set("gen_ai.operation.name", operation(node.kind()));
        attributes.set("gen_ai.conversation.id", &*self.id);
        attributes.set(
            "gen_ai.request.model",
            node.entity().model().map(|model| self.texts.identifier(model)),
        );
        match node.kind() {
            Kind::Subagent => {
                attributes.set("gen_ai.agent.name", name.clone());
                attributes.set("gen_ai.agent.id", id);
            }
            Kind::Tool => {
                attributes.set("gen_ai.tool.name", name.clone());
                attributes.set("gen_ai.tool.call.id", id);
            }
            Kind::Request => {
                attributes.set("gen_ai.response.id", id);
                attributes.set(
                    "gen_ai.response.finish_reasons",
                    messages::finish_reason(node).map(|why| vec![why]),
                );
            }
            _ => {}
        }
        if matches!(node.kind(), Kind::Turn | Kind::Subagent | Kind::Request) {
            self.add_provider(node, &mut attributes);
        }
        if node.status() == Status::Failed {
            attributes.set("error.type", "_OTHER");
        }
        attributes.set("spanwatch.kind", node.kind().name());
        attributes.set("spanwatch.name", name);
        attributes.set("spanwatch.status", node.status().name());
        let flags = flags(node);
        if !flags.is_empty() {
            attributes.set("spanwatch.flags", flags.join(" "));
        }
        self.add_contents(node, &mut attributes);
        attributes
    }

    fn add_provider(&self, node: NodeRef<'_>, attributes: &mut Attributes) {
        match provider::of(node, self.session, self.provider_of) {
            Provider::Stated(name) => {
                attributes.set("gen_ai.provider.name", self.texts.identifier(name))
            }
            Provider::Inferred(name) => {
                attributes.set("gen_ai.provider.name", name);
                attributes.set("spanwatch.provider_inferred", true);
            }
            Provider::Unknown => attributes.set("gen_ai.provider.name", "unknown"),
        }
    }

    /// `inputs` are the nodes whose text a request was the first to send.
    fn add_messages(&self, node: NodeRef<'_>, inputs: &[NodeRef<'_>], attributes: &mut Attributes) {
        if !self.texts.has_content() {
            return;
        }
        match node.kind() {
            Kind::Turn | Kind::Subagent => {
                attributes.set("gen_ai.input.messages", messages::input(&[node], self.texts))
            }
            Kind::Request => {
                attributes.set("gen_ai.input.messages", messages::input(inputs, self.texts));
                attributes.set("gen_ai.output.messages", messages::output(node, self.texts));
            }
            _ => {}
        }
    }

    /// The texts that are in no message, and which texts are missing.
    fn add_contents(&self, node: NodeRef<'_>, attributes: &mut Attributes) {
        let mut withheld = Vec::new();
        for field in CONTENT {
            let Some((_, pieces)) = node.content(field) else { continue };
            if !self.texts.has_content() || pieces.iter().any(|piece| piece.gap().is_some()) {
                withheld.push(field.name());
            }
            let key = match (field, node.kind()) {
                (Field::Prompt, Kind::Turn | Kind::Subagent)
                | (Field::Thinking | Field::Reply, Kind::Request) => {
                    continue;
                }
                (Field::Input, Kind::Tool) => "gen_ai.tool.call.arguments".to_owned(),
                (Field::Output, Kind::Tool) => "gen_ai.tool.call.result".to_owned(),
                _ => format!("spanwatch.{}", field.name()),
            };
            attributes.set(&key, self.texts.field(node, field));
        }
        if node.gap(Field::Usage).is_some() {
            withheld.push(Field::Usage.name());
        }
        if !withheld.is_empty() {
            attributes.set("spanwatch.withheld", withheld.join(" "));
        }
    }

    fn add_usage(&self, node: NodeRef<'_>, attributes: &mut Attributes) {
        let usage = node.usage().unwrap_or_default();
        attributes.set_spending(&node.spent());
        attributes.set(
            "gen_ai.response.time_to_first_chunk",
            usage.first_token().map(|time| time.as_secs_f64()),
        );
        attributes.set("spanwatch.cache_write_1h", usage.cache_write_1h);
        attributes.set("spanwatch.web_searches", usage.web_searches);
        attributes.set(
            "spanwatch.context_window",
            usage.context_window.or(self.session.about.context_window),
        );
        for label in Note::PRICING {
            let note = node.entity().note(label).map(|note| self.texts.identifier(note));
            attributes.set(&format!("spanwatch.{}", label.name().replace(' ', "_")), note);
        }
    }

    /// The agent's own totals, where they hold more than the tree. The span names no operation, so
    /// a reader that sums operations does not count it.
    fn totals(&self) -> Option<Value> {
        let whole = self.session.totals;
        let mut in_tree = Totals::default();
        for turn in &self.session.turns {
            in_tree += turn.totals();
        }
        let figures = |totals: Totals| (totals.tokens, totals.cost(), totals.llm_requests);
        if figures(whole) == figures(in_tree) {
            return None;
        }
        let mut attributes = Attributes::default();
        attributes.set("gen_ai.conversation.id", &*self.id);
        attributes.set("spanwatch.kind", "totals");
        attributes.set("spanwatch.requests", whole.known(Counted::REQUESTS));
        attributes.set_spending(&whole);
        let key = self.session.key();
        let at = self.session.last().unwrap_or(self.now).nanos().to_string();
        Some(json!({
            "traceId": self.trace_id(key),
            "spanId": self.span_id(key, 0),
            "name": "session totals",
            "kind": INTERNAL,
            "startTimeUnixNano": at,
            "endTimeUnixNano": at,
            "attributes": attributes.into_json(),
        }))
    }

    fn trace_id(&self, root: Key) -> String {
        self.span_id(root, 1) + &self.span_id(root, 2)
    }

    /// The same in every export of the session, so that a collector which gets two can tell the
    /// repeats.
    fn span_id(&self, key: Key, salt: u8) -> String {
        format!("{:016x}", hash(format!("{} {key:?} {salt}", self.id).as_bytes()))
    }
}

fn operation(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::Turn | Kind::Subagent => Some("invoke_agent"),
        Kind::Request => Some("chat"),
        Kind::Tool => Some("execute_tool"),
        Kind::Wait | Kind::Execution | Kind::Prompt | Kind::Other => None,
    }
}

/// By request, the failed attempts that a channel counted but that have no node of their own.
fn unlisted_retries(turn: &Turn) -> HashMap<usize, u64> {
    let has_failed =
        |node: &NodeRef<'_>| node.kind() == Kind::Request && node.status() == Status::Failed;
    let mut left =
        turn.totals().llm_errors.saturating_sub(turn.nodes().filter(has_failed).count() as u64);
    let mut unlisted = HashMap::new();
    for request in turn.nodes() {
        let counted = request.entity().facts().iter().map(|fact| fact.retries()).max().unwrap_or(0);
        let listed = request.children().filter(has_failed).count() as u64;
        let retries = u64::from(counted).saturating_sub(listed).min(left);
        if retries > 0 {
            left -= retries;
            unlisted.insert(request.index, retries);
        }
    }
    unlisted
}

/// The words of `spanwatch.flags`. They are a stored format, and are read back.
fn flags(node: NodeRef<'_>) -> Vec<&'static str> {
    let provenance = node.provenance();
    let all = [
        ("SIDE", node.is_side_call()),
        ("DETACHED", node.outlives_parent()),
        ("ASKED", node.human_prompt().is_some()),
        ("QUESTION", node.wait_reason() == Some(WaitReason::Question)),
        ("SIGN_IN", node.wait_reason() == Some(WaitReason::SignIn)),
        ("DIALOG", node.wait_reason() == Some(WaitReason::Dialog)),
        ("COMMAND", node.author() == Some(Author::Command)),
        ("INJECTED", node.author() == Some(Author::Agent)),
        ("BOOKKEEPING", node.is_bookkeeping()),
        ("COMPACTION", node.is_compaction()),
        ("AUTOMATIC", node.detail() == Detail::Other { step: Step::AutomaticCompaction }),
        ("MAY_HAVE_WAITED", provenance.may_have_waited),
        ("ANSWER_UNSEEN", provenance.is_answer_unseen),
        ("UNTIMED", provenance.is_untimed),
        ("START_ESTIMATED", provenance.start == Precision::Estimated),
        ("END_ESTIMATED", provenance.end == Precision::Estimated),
    ];
    all.into_iter().filter(|(_, holds)| *holds).map(|(word, _)| word).collect()
}

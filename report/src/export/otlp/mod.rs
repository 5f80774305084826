//! The merged tree as OTLP/JSON spans in the OpenTelemetry GenAI conventions: a trace for each
//! turn.
//!
//! What the conventions have no word for is under `spanwatch.`.

mod messages;
mod provider;

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use serde_json::{Value, json};
use spanwatch_model::{
    Author, Counted, Field, Key, Kind, NodeRef, Note, Precision, Session, Status, Time, Totals,
    Turn, WaitReason, hash,
};

use self::provider::Provider;
use super::{CONTENT, Export, Texts, write_items};

const INTERNAL: u8 = 1;
const CLIENT: u8 = 3;
const STATUS_ERROR: u8 = 2;

pub(super) fn write(export: &Export<'_>, texts: &Texts<'_>, out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#"{{"resourceSpans":["#)?;
    for (index, session) in export.sessions.iter().enumerate() {
        let writer =
            Writer { session, id: texts.identifier(&session.id()), texts, now: export.now };
        let scope = json!({"name": "spanwatch", "version": env!("CARGO_PKG_VERSION")});
        write!(out, r#"{}{{"resource":"#, if index == 0 { "" } else { "," })?;
        write_items(out, [writer.resource()].into_iter(), "")?;
        write!(out, r#","scopeSpans":[{{"scope":{scope},"spans":["#)?;
        write_items(out, writer.spans(), ",")?;
        write!(out, "]}}]}}")?;
    }
    writeln!(out, "]}}")
}

struct Writer<'a> {
    session: &'a Session,
    id: String,
    texts: &'a Texts<'a>,
    now: Time,
}

/// Those whose value is null are left out.
#[derive(Default)]
struct Attributes(Vec<Value>);

impl Writer<'_> {
    fn resource(&self) -> Value {
        let about = &self.session.about;
        let identifier = |text: Option<&str>| text.map(|text| self.texts.identifier(text));
        let mut attributes = Attributes::default();
        attributes.set("service.name", identifier(about.agent.get().or(Some("unknown_service"))));
        attributes.set("service.version", identifier(about.version.get()));
        attributes.set("process.working_directory", self.texts.line(about.cwd.get()));
        attributes.set("spanwatch.title", self.texts.line(about.title.get()));
        attributes.set("spanwatch.counted", self.session.totals.counted.bits());
        json!({"attributes": attributes.0})
    }

    /// What a fork inherited is counted in the session that it came from, so it is left to that
    /// one's export.
    fn spans(&self) -> impl Iterator<Item = Value> {
        let nodes = self.session.turns.iter().flat_map(move |turn| {
            let counted: HashSet<usize> =
                turn.root().spenders().map(|(node, _)| node.index).collect();
            let retries = unlisted_retries(turn);
            let inputs = messages::new_inputs(turn);
            turn.nodes().filter(|node| is_own(*node)).map(move |node| {
                let mut attributes = self.description(node);
                self.add_messages(
                    node,
                    inputs.get(&node.index).map_or(&[], Vec::as_slice),
                    &mut attributes,
                );
                attributes.set("spanwatch.retries", retries.get(&node.index).copied());
                if counted.contains(&node.index) {
                    self.add_usage(node, &mut attributes);
                }
                self.span(node, attributes)
            })
        });
        nodes.chain(self.totals())
    }

    fn span(&self, node: NodeRef<'_>, attributes: Attributes) -> Value {
        let name = self.texts.name(node);
        let mut span = json!({
            "traceId": self.trace_id(node.turn.root().key()),
            "spanId": self.span_id(node.key(), 0),
            "name": operation(node.kind()).map_or(name.clone(), |operation| format!("{operation} {name}")),
            "kind": if node.kind() == Kind::Request { CLIENT } else { INTERNAL },
            "startTimeUnixNano": node.start().nanos().to_string(),
            "endTimeUnixNano": node.end().unwrap_or(self.now).max(node.start()).nanos().to_string(),
            "attributes": attributes.0,
        });
        if let Some(parent) = node.ancestors().find(|above| is_own(*above)) {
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
        let name = (!node.name().is_empty()).then(|| self.texts.name(node));
        let id = node.entity().id().map(|id| self.texts.identifier(id));
        let flags = flags(node);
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
        attributes.set("error.type", (node.status() == Status::Failed).then_some("_OTHER"));
        attributes.set("spanwatch.kind", node.kind().name());
        attributes.set("spanwatch.name", name);
        attributes.set("spanwatch.status", node.status().name());
        attributes.set("spanwatch.flags", (!flags.is_empty()).then(|| flags.join(" ")));
        self.add_contents(node, &mut attributes);
        attributes
    }

    fn add_provider(&self, node: NodeRef<'_>, attributes: &mut Attributes) {
        match provider::of(node, self.session) {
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
        attributes.set(
            "spanwatch.context_window",
            usage.context_window.or(self.session.about.context_window),
        );
        for label in Note::PRICING {
            let note = node.entity().note(label).map(|note| self.texts.identifier(note));
            attributes.set(&format!("spanwatch.{}", label.name().replace(' ', "_")), note);
        }
    }

    /// The agent's own totals, where they hold more than the tree. The span is no operation, so
    /// sums pass it by.
    fn totals(&self) -> Option<Value> {
        let (whole, mut in_tree) = (self.session.totals, Totals::default());
        self.session.turns.iter().for_each(|turn| in_tree += turn.totals());
        let figures =
            |totals: Totals| (totals.tokens, totals.cost, totals.estimated, totals.llm_requests);
        if figures(whole) == figures(in_tree) {
            return None;
        }
        let mut attributes = Attributes::default();
        attributes.set("gen_ai.conversation.id", &*self.id);
        attributes.set("spanwatch.kind", "totals");
        attributes.set("spanwatch.requests", whole.known(Counted::REQUESTS));
        attributes.set_spending(&if whole.unpriced > 0 {
            Totals { cost: None, ..whole }
        } else {
            whole
        });
        let (key, at) =
            (self.session.key(), self.session.last().unwrap_or(self.now).nanos().to_string());
        Some(json!({
            "traceId": self.trace_id(key), "spanId": self.span_id(key, 0), "name": "session totals", "kind": INTERNAL,
            "startTimeUnixNano": at, "endTimeUnixNano": at, "attributes": attributes.0,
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

fn is_own(node: NodeRef<'_>) -> bool {
    !node.is_copy()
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
    let unlisted = turn.nodes().filter_map(|request| {
        let counted =
            request.entity().facts().iter().map(|fact| u64::from(fact.retries())).max()?;
        let retries =
            counted.saturating_sub(request.children().filter(has_failed).count() as u64).min(left);
        left -= retries;
        (retries > 0).then_some((request.index, retries))
    });
    unlisted.collect()
}

impl Attributes {
    fn set(&mut self, key: &str, value: impl Into<Value>) {
        let value = value.into();
        if !value.is_null() {
            self.0.push(json!({"key": key, "value": any_value(value)}));
        }
    }

    /// By the conventions, the input includes the cached tokens.
    fn set_spending(&mut self, spent: &Totals) {
        self.set("gen_ai.usage.input_tokens", spent.tokens.prompt());
        self.set("gen_ai.usage.output_tokens", spent.tokens.output);
        self.set("gen_ai.usage.cache_read.input_tokens", spent.tokens.cache_read);
        self.set("gen_ai.usage.cache_creation.input_tokens", spent.tokens.cache_write);
        let cost =
            if spent.estimated > 0 { "spanwatch.estimated_cost" } else { "gen_ai.usage.cost" };
        self.set(cost, spent.cost.map(|cost| cost.usd()));
    }
}

fn any_value(value: Value) -> Value {
    match value {
        Value::Bool(flag) => json!({"boolValue": flag}),
        Value::Number(number) if number.is_f64() => json!({"doubleValue": number}),
        Value::Number(number) => json!({"intValue": number.to_string()}),
        Value::Array(items) => {
            json!({"arrayValue": {"values": items.into_iter().map(any_value).collect::<Vec<_>>()}})
        }
        text => json!({"stringValue": text}),
    }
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
        ("COMMAND", node.author() == Some(Author::Command)),
        ("INJECTED", node.author() == Some(Author::Agent)),
        ("BOOKKEEPING", node.is_bookkeeping()),
        ("COMPACTION", node.is_compaction()),
        ("START_ESTIMATED", provenance.start == Precision::Estimated),
        ("END_ESTIMATED", provenance.end == Precision::Estimated),
    ];
    all.into_iter().filter(|(_, holds)| *holds).map(|(word, _)| word).collect()
}

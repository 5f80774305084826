//! The merged tree as OTLP/JSON spans in the OpenTelemetry GenAI conventions: a trace for each turn.
//!
//! What the conventions have no word for is under `spanwatch.`.

use std::collections::HashSet;
use std::io::{self, Write};

use serde_json::{Value, json};
use spanwatch_model::{Field, Flags, Kind, NodeRef, Session, Status, Time, Tokens, hash};

use super::{Export, Texts, write_items};

const INTERNAL: u8 = 1;
const CLIENT: u8 = 3;
const STATUS_ERROR: u8 = 2;

pub(super) fn write(export: &Export<'_>, texts: &Texts<'_>, out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#"{{"resourceSpans":["#)?;
    for (index, session) in export.sessions.iter().enumerate() {
        let writer = Writer { session, id: texts.identifier(&session.id()), texts, now: export.now };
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
type Attributes = Vec<(&'static str, Value)>;

impl Writer<'_> {
    fn resource(&self) -> Value {
        let about = &self.session.about;
        let identifier = |text: Option<&str>| json!(text.map(|text| self.texts.identifier(text)));
        json!({"attributes": encoded(vec![
            ("service.name", identifier(about.agent.get().or(Some("unknown_service")))),
            ("service.version", identifier(about.version.get())),
            ("process.working_directory", json!(self.texts.line(about.cwd.get()))),
        ])})
    }

    /// What a fork inherited is counted in the session that it came from, so it is left to that one's export.
    fn spans(&self) -> impl Iterator<Item = Value> {
        self.session.turns.iter().flat_map(move |turn| {
            let counted: HashSet<usize> = turn.root().spenders().map(|(node, _)| node.index).collect();
            let own = turn.nodes().filter(|node| !node.flags.contains(Flags::INHERITED));
            own.map(move |node| self.span(node, counted.contains(&node.index)))
        })
    }

    fn span(&self, node: NodeRef<'_>, usage_counts: bool) -> Value {
        let name = self.texts.name(node);
        let operation = match node.kind {
            Kind::Turn | Kind::Subagent => Some("invoke_agent"),
            Kind::Request => Some("chat"),
            Kind::Tool => Some("execute_tool"),
            Kind::Wait | Kind::Execution | Kind::Prompt | Kind::Other => None,
        };
        let mut attributes: Attributes = vec![
            ("gen_ai.operation.name", json!(operation)),
            ("gen_ai.conversation.id", json!(self.id)),
            ("spanwatch.status", json!(node.status.name())),
            ("error.type", json!((node.status == Status::Failed).then_some("_OTHER"))),
        ];
        attributes.extend(self.description(node, &name));
        attributes.extend(if usage_counts { usage(node) } else { Vec::new() });

        let trace = [0, 1].map(|half| self.span_id(node.turn.root(), half + 1)).concat();
        let mut span = json!({
            "traceId": trace,
            "spanId": self.span_id(node, 0),
            "name": operation.map_or(name.clone(), |operation| format!("{operation} {name}")),
            "kind": if node.kind == Kind::Request { CLIENT } else { INTERNAL },
            "startTimeUnixNano": node.start.nanos().to_string(),
            "endTimeUnixNano": node.end.unwrap_or(self.now).max(node.start).nanos().to_string(),
            "attributes": encoded(attributes),
        });
        node.parent().into_iter().for_each(|parent| span["parentSpanId"] = self.span_id(parent, 0).into());
        if node.status == Status::Failed {
            let message = self.texts.field(node, Field::Error).unwrap_or_default();
            span["status"] = json!({"code": STATUS_ERROR, "message": message});
        }
        span
    }

    fn description(&self, node: NodeRef<'_>, name: &str) -> Attributes {
        let id = json!(node.entity.id().map(|id| self.texts.identifier(id)));
        let content = |field| json!(self.texts.field(node, field));
        let prompt = || ("gen_ai.input.messages", self.message(node, "user", &[(Field::Prompt, "text")]));
        let model = json!(node.entity.model().map(|model| self.texts.identifier(model)));
        match node.kind {
            Kind::Turn | Kind::Prompt if node.is_user_prompt() => vec![prompt(), ("gen_ai.request.model", model)],
            Kind::Subagent => vec![("gen_ai.agent.name", json!(name)), ("gen_ai.agent.id", id), prompt()],
            Kind::Request => {
                let reply = self.message(node, "assistant", &[(Field::Thinking, "reasoning"), (Field::Reply, "text")]);
                let provider = node.entity.note("provider").map(|provider| self.texts.identifier(provider));
                vec![
                    ("gen_ai.request.model", model),
                    ("gen_ai.provider.name", json!(provider)),
                    ("gen_ai.response.id", id),
                    ("gen_ai.output.messages", reply),
                ]
            }
            Kind::Tool => vec![
                ("gen_ai.tool.name", json!(name)),
                ("gen_ai.tool.call.id", id),
                ("gen_ai.tool.call.arguments", content(Field::Input)),
                ("gen_ai.tool.call.result", content(Field::Output)),
            ],
            _ => Vec::new(),
        }
    }

    /// A list of one message, as JSON in a string. Null when there is no text for it.
    fn message(&self, node: NodeRef<'_>, role: &str, fields: &[(Field, &str)]) -> Value {
        let part =
            |&(field, kind): &(Field, &str)| Some(json!({"type": kind, "content": self.texts.field(node, field)?}));
        let parts: Vec<Value> = fields.iter().filter_map(part).collect();
        json!((!parts.is_empty()).then(|| json!([{"role": role, "parts": parts}]).to_string()))
    }

    /// The same in every export of the session, so that a collector which gets two can tell the repeats.
    fn span_id(&self, node: NodeRef<'_>, salt: u8) -> String {
        format!("{:016x}", hash(format!("{} {:?} {salt}", self.id, node.key()).as_bytes()))
    }
}

fn usage(node: NodeRef<'_>) -> Attributes {
    let spent = node.spent();
    let mut attributes = tokens(&spent.tokens);
    let cost = if spent.estimated > 0 { "spanwatch.estimated_cost" } else { "gen_ai.usage.cost" };
    let first_token = node.usage().and_then(|usage| usage.first_token());
    attributes.push((cost, json!(spent.cost.map(|cost| cost.usd()))));
    attributes.push(("gen_ai.response.time_to_first_chunk", json!(first_token.map(|time| time.as_secs_f64()))));
    attributes
}

/// By the conventions, the input includes the cached tokens.
fn tokens(tokens: &Tokens) -> Attributes {
    vec![
        ("gen_ai.usage.input_tokens", json!(tokens.prompt())),
        ("gen_ai.usage.output_tokens", json!(tokens.output)),
        ("gen_ai.usage.cache_read.input_tokens", json!(tokens.cache_read)),
        ("gen_ai.usage.cache_creation.input_tokens", json!(tokens.cache_write)),
    ]
}

fn encoded(attributes: Attributes) -> Value {
    let tagged = |value: Value| match value {
        Value::Null => None,
        Value::Bool(value) => Some(json!({"boolValue": value})),
        Value::Number(number) if number.is_f64() => Some(json!({"doubleValue": number})),
        Value::Number(number) => Some(json!({"intValue": number.to_string()})),
        text => Some(json!({"stringValue": text})),
    };
    attributes.into_iter().filter_map(|(key, value)| Some(json!({"key": key, "value": tagged(value)?}))).collect()
}

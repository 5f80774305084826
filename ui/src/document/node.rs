//! Everything about one node: its content first, and then its figures. Where each came from goes
//! with its raw records.

use ratatui::style::Style;
use ratatui::text::Span;
use regex::Regex;
use serde_json::Value;
use spanwatch_model::tool_input::{List, Operation};
use spanwatch_model::{
    Author, BodyError, BodyStore, Content, Field, Kind, NodeRef, Remedy, Session, Status, ToolClass,
};
use spanwatch_report::label::output;
use spanwatch_report::{figures, finding, label};

use super::lines::Document;
use super::subject::Subject;
use super::tool::Purpose;
use super::view::Lines;
use crate::Host;

/// So many words of an error are enough to find it again.
const MOST_WORDS: usize = 12;

const FIELDS_IN_ORDER: [Field; 8] = [
    Field::Prompt,
    Field::Thinking,
    Field::Reply,
    Field::Input,
    Field::Error,
    Field::Output,
    Field::Context,
    Field::System,
];

/// `bodies` are not the host's for a run that was loaded only to be compared.
pub fn describe(
    subject: &Subject,
    bodies: &dyn BodyStore,
    host: &dyn Host,
    document: &mut Document,
) {
    let node = subject.node();
    for found in subject.findings() {
        let sentence = finding::sentence(&found, &subject.session);
        document.line([Span::styled(format!("⚠ {sentence}"), document.theme.waiting)]);
    }
    let session = &subject.session;
    ContentWriter { session, bodies, host, document, input_path: None, failure: None }
        .write(subject);
    document.gap();
    document.measures(node, session);
    if node.kind() == Kind::Other || node.provenance().is_plain_span {
        attributes(node, bodies, document);
    }
    document.caveats(node);
}

pub fn raw_records(subject: &Subject, bodies: &dyn BodyStore, document: &mut Document) {
    document.origins(subject.node());
    for fact in subject.node().entity().facts() {
        document.heading(fact.dialect().name, "");
        match fact.record().map(|location| bodies.record(location)) {
            Some(Ok(record)) => {
                document.data(&record, Style::new());
                document.content.push(record);
            }
            Some(Err(reason)) => document.plain(&reason.to_string(), document.theme.gap),
            None => document.plain(
                "This channel only mentions the node, in other nodes' records.",
                document.theme.muted,
            ),
        }
    }
}

struct ContentWriter<'a> {
    session: &'a Session,
    bodies: &'a dyn BodyStore,
    host: &'a dyn Host,
    document: &'a mut Document,
    /// The file that the call's input names, which tells the language of its output.
    input_path: Option<String>,
    failure: Option<Failure>,
}

/// The error and the output of a node that failed.
struct Failure {
    /// The line of the document at which they begin.
    start: usize,
    /// The most telling one of each text.
    lines: Vec<String>,
}

impl ContentWriter<'_> {
    fn write(&mut self, subject: &Subject) {
        let node = subject.node();
        if node.kind() == Kind::Wait {
            self.wait(node);
        }
        let shown = subject.content_node();
        let call = subject.starting_call();
        if let Some(call) = call
            && node.content(Field::Prompt).is_none()
        {
            self.field(call, Field::Input);
        }
        for field in FIELDS_IN_ORDER {
            // A call's copy of its subagent's task is in its input too.
            if !(shown.kind() == Kind::Tool && field == Field::Prompt) {
                self.field(shown, field);
            }
        }
        if node.content(Field::Output).is_none() {
            if let Some(reply) = subject.last_reply() {
                self.field(reply, Field::Reply);
            } else if let Some(call) = call.filter(|_| !node.outlives_parent()) {
                self.field(call, Field::Output);
            }
        }
        self.focus_on_error();
        for field in [Field::Usage, Field::Spans, Field::Records] {
            if let Some(remedy) = shown.gap(field) {
                self.missing(field, "incomplete", remedy);
            }
        }
    }

    fn wait(&mut self, wait: NodeRef<'_>) {
        if wait.call().is_some() {
            for field in [Field::Prompt, Field::Input, Field::Output] {
                self.field(wait, field);
            }
        } else if wait.is_open()
            && wait.content(Field::Prompt).or(wait.content(Field::Input)).is_none()
        {
            let reason = "The agent is asking something, but has not written down what. It often \
                          holds the call back until you answer, so look at its terminal.";
            self.document.plain(reason, self.document.theme.waiting);
        }
    }

    fn field(&mut self, node: NodeRef<'_>, field: Field) {
        let Some((channel, pieces)) = node.content(field) else { return };
        let opens_document = self.document.lines.is_empty()
            && matches!(field, Field::Prompt | Field::Input | Field::Reply);
        if !opens_document {
            let note = if is_filled(node, field) {
                format!("from the {}", channel.name())
            } else {
                String::new()
            };
            self.document.heading(label::field_name(field), &note);
        }
        for piece in pieces {
            self.piece(node, field, piece);
        }
    }

    /// Marks the line that best tells why the node failed.
    fn focus_on_error(&mut self) {
        let Some(Failure { start, lines }) = self.failure.take() else { return };
        let Some(line) = output::telling_line(&lines.join("\n")) else { return };
        let words: Vec<String> =
            line.trim_end_matches('…').split(' ').take(MOST_WORDS).map(regex::escape).collect();
        let Ok(pattern) = Regex::new(&words.join(r"\s+")) else { return };
        self.document.focus = self.document.find(&pattern, start);
        if let Some(focus) = self.document.focus {
            let theme = self.document.theme;
            self.document.mark_line(focus, theme.error.patch(theme.strong));
        }
    }

    /// What an edit did, as its agent recorded it. None if there is no such record to read.
    fn applied_patch(&self, call: NodeRef<'_>) -> Option<String> {
        let recorded = self.bodies.text(call.pieces(Field::Diff).first()?).ok()?;
        match self.host.tool_input(Some(ToolClass::FileEdit), &recorded).operation {
            Operation::Patch(patch) => Some(patch),
            _ => None,
        }
    }

    fn piece(&mut self, node: NodeRef<'_>, field: Field, piece: &Content) {
        let theme = self.document.theme;
        if !piece.is_withheld() {
            match self.read(field, piece) {
                Ok(text) if text.trim().is_empty() && node.pieces(field).len() > 1 => {}
                Ok(text) if text.trim().is_empty() => self.document.plain("(empty)", theme.muted),
                Ok(text) => self.text(node, field, text),
                Err(reason) => {
                    self.document.plain(piece.preview(), Style::new());
                    self.document.plain(&reason.to_string(), theme.gap);
                }
            }
        }
        if let Some(remedy) = piece.gap() {
            let mut state = if piece.is_withheld() { "withheld" } else { "cut short" }.to_owned();
            if let Some(size) = piece.size() {
                state += &format!(" ({} in all)", figures::bytes(size.get().into()));
            }
            self.missing(field, &state, remedy);
        }
    }

    fn read(&self, field: Field, piece: &Content) -> Result<String, BodyError> {
        let whole = self.bodies.text(piece)?;
        if field != Field::Output {
            return Ok(whole);
        }
        let printed = output::printed(&whole, piece.preview());
        Ok(if printed.len() == whole.len() { whole } else { printed.into_owned() })
    }

    fn text(&mut self, node: NodeRef<'_>, field: Field, text: String) {
        let class = node.entity().class();
        let theme = self.document.theme;
        let start = self.document.count();
        let copied = self.document.content.len();
        match field {
            Field::Input => {
                let is_waiting = node.status() == Status::Waiting;
                let purpose = if is_waiting { Purpose::Approving } else { Purpose::Reading };
                let mut input = self.host.tool_input(class, &text);
                if let Some(patch) = self.applied_patch(node) {
                    // Its header would only name the file again.
                    let hunks = patch
                        .find("\n@@")
                        .filter(|_| input.path.is_some() && !patch.starts_with("@@"));
                    input.operation =
                        Operation::Patch(patch[hunks.map_or(0, |at| at + 1)..].to_owned());
                    input
                        .arguments
                        .retain(|argument| !matches!(argument.list, Some(List::Edits { .. })));
                }
                self.document.tool_input(&input, purpose);
                self.input_path = input.path;
            }
            Field::Output => self.document.tool_output(class, self.input_path.as_deref(), &text),
            Field::Error => self.document.terminal_output(&text, theme.error),
            Field::Thinking => self.document.markdown(&text, theme.comment),
            Field::Prompt if matches!(node.author(), Some(Author::Command | Author::Agent)) => {
                self.document.plain(&text, Style::new())
            }
            _ => self.document.markdown(&text, Style::new()),
        }
        if node.status() == Status::Failed && matches!(field, Field::Output | Field::Error) {
            let failure = self.failure.get_or_insert(Failure { start, lines: Vec::new() });
            failure.lines.extend(output::telling_line(&text));
        }
        // A command has been added in place of the JSON around it.
        if self.document.content.len() == copied {
            self.document.content.push(text);
        }
    }

    /// Says, where the content would be, what is missing, why, and what would bring it.
    fn missing(&mut self, field: Field, state: &str, remedy: &'static Remedy) {
        let gap = self.session.explain(field, remedy);
        let theme = self.document.theme;
        let what = format!("{} {state}. ", label::field_name(field));
        self.document.line([
            Span::styled("◌ ", theme.gap),
            Span::styled(what, theme.gap),
            gap.explanation.into(),
        ]);
        for switch in &gap.fix {
            self.document.line([
                Span::styled("  fix: ", theme.muted),
                Span::styled(switch.setting, theme.code),
            ]);
        }
        if gap.fix.is_empty() {
            self.document.line([Span::styled("  No known switch would help.", theme.muted)]);
        }
    }
}

/// Whether one channel lacks the field's text, and another has it.
fn is_filled(node: NodeRef<'_>, field: Field) -> bool {
    let mut pieces = node.entity().facts().iter().flat_map(|fact| fact.pieces(field));
    node.gap(field).is_none() && pieces.any(|piece| piece.gap().is_some())
}

/// A span that was read as nothing in particular is worth only what its attributes say.
fn attributes(node: NodeRef<'_>, bodies: &dyn BodyStore, document: &mut Document) {
    for fact in node.entity().facts() {
        // The page of raw records says why one cannot be read.
        let Some(Ok(record)) = fact.record().map(|location| bodies.record(location)) else {
            continue;
        };
        let Ok(record) = serde_json::from_str::<Value>(&record) else { continue };
        match &record["attributes"] {
            Value::Object(by_name) => {
                for (name, value) in by_name {
                    document.pair(name, &unquoted(value));
                }
            }
            // OTLP/JSON lists them: `{"key": "a", "value": {"intValue": "1"}}`.
            Value::Array(listed) => {
                for pair in listed {
                    let value = pair["value"].as_object().and_then(|tagged| tagged.values().next());
                    document
                        .pair(&unquoted(&pair["key"]), &value.map(unquoted).unwrap_or_default());
                }
            }
            _ => {}
        }
    }
}

fn unquoted(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

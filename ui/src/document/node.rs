//! Everything about one node: its content first, then its figures, and last where each came from.

use std::sync::Arc;

use ratatui::style::Style;
use ratatui::text::Span;
use spanwatch_model::insight::Finding;
use spanwatch_model::{
    Author, BodyStore, Content, Field, Kind, NodeRef, Remedy, Session, Status, Totals, Turn,
};
use spanwatch_report::{figures, finding, label, text};

use super::Document;

/// A node that can be sent to another thread.
#[derive(Clone)]
pub struct Subject {
    pub session: Arc<Session>,
    pub turn: Arc<Turn>,
    pub index: usize,
}

impl Subject {
    pub fn node(&self) -> NodeRef<'_> {
        self.turn.node(self.index)
    }

    /// The node whose content is shown: a wait or an execution has none but its call's.
    fn speaker(&self) -> NodeRef<'_> {
        let node = self.node();
        node.call().filter(|_| matches!(node.kind(), Kind::Wait | Kind::Execution)).unwrap_or(node)
    }

    fn findings(&self) -> Vec<Finding> {
        let begun = self.session.turns_begun_by(self.turn.start());
        let position =
            (0..begun).rfind(|&position| Arc::ptr_eq(&self.session.turns[position], &self.turn));
        let in_turn = position.into_iter().flat_map(|position| self.session.findings_in(position));
        in_turn.filter(|found| found.place.node == self.index).collect()
    }

    /// How many bytes describing it has to read.
    pub fn size(&self) -> u64 {
        let nodes = [Some(self.speaker()), last_reply(self.node())];
        let facts = nodes.iter().flatten().flat_map(|node| node.entity().facts());
        let size = |piece: &Content| {
            piece.body().map_or(0, |body| body.len.max(piece.size().map_or(0, u32::from)))
        };
        facts.flat_map(|fact| fact.contents()).map(|piece| u64::from(size(piece))).sum()
    }
}

pub fn describe(subject: &Subject, bodies: &dyn BodyStore, document: &mut Document) {
    let (node, speaker) = (subject.node(), subject.speaker());
    for found in subject.findings() {
        let sentence = finding::sentence(&found, &subject.session);
        document.line([Span::styled(format!("⚠ {sentence}"), document.theme.waiting)]);
    }
    let mut reader = Reader { session: &subject.session, bodies, document, input: String::new() };
    if node.kind() == Kind::Wait {
        reader.wait(node);
    }
    for field in [
        Field::Prompt,
        Field::Thinking,
        Field::Reply,
        Field::Input,
        Field::Error,
        Field::Output,
        Field::System,
    ] {
        // A call's copy of its subagent's task is in its input too.
        if !(speaker.kind() == Kind::Tool && field == Field::Prompt) {
            reader.field(speaker, field);
        }
    }
    if let Some(reply) = last_reply(node).filter(|_| node.content(Field::Output).is_none()) {
        reader.field(reply, Field::Reply);
    }
    for field in [Field::Usage, Field::Spans, Field::Records] {
        speaker
            .gap(field)
            .into_iter()
            .for_each(|remedy| reader.missing(field, "incomplete", remedy));
    }
    reader.document.gap();
    reader.figures(node);
    if node.kind() == Kind::Other || node.provenance().is_plain_span {
        reader.attributes(node);
    }
    reader.provenance(node);
}

pub fn raw_records(subject: &Subject, bodies: &dyn BodyStore, document: &mut Document) {
    for fact in subject.node().entity().facts() {
        document.heading(fact.dialect().name, "");
        match fact.record().map(|location| bodies.record(location)) {
            Some(Ok(record)) => {
                document.data(&record, Style::new());
                document.content.push(record);
            }
            Some(Err(reason)) => document.plain(&reason, document.theme.gap),
            None => document.plain(
                "This channel only mentions the node, in other nodes' records.",
                document.theme.muted,
            ),
        }
    }
}

/// What a turn or a subagent came to.
fn last_reply(node: NodeRef<'_>) -> Option<NodeRef<'_>> {
    let is_reply = |child: &NodeRef<'_>| child.kind() == Kind::Request && !child.is_side_call();
    let replies = matches!(node.kind(), Kind::Turn | Kind::Subagent)
        .then(|| node.children().filter(is_reply))?;
    replies.last().filter(|reply| !reply.has_children())
}

struct Reader<'a> {
    session: &'a Session,
    bodies: &'a dyn BodyStore,
    document: &'a mut Document,
    input: String,
}

impl Reader<'_> {
    fn wait(&mut self, wait: NodeRef<'_>) {
        if wait.call().is_some() {
            [Field::Prompt, Field::Input, Field::Output]
                .into_iter()
                .for_each(|field| self.field(wait, field));
        } else if wait.content(Field::Prompt).or(wait.content(Field::Input)).is_none() {
            let reason = "The agent is asking something, but has not written down what. It often holds the call back \
                          until you answer, so look at its terminal.";
            self.document.plain(reason, self.document.theme.waiting);
        }
    }

    fn field(&mut self, node: NodeRef<'_>, field: Field) {
        let Some((channel, pieces)) = node.content(field) else { return };
        let theme = self.document.theme;
        let lacking = node
            .entity()
            .facts()
            .iter()
            .find(|fact| fact.pieces(field).iter().any(|piece| piece.gap().is_some()));
        let filled = lacking
            .filter(|_| node.gap(field).is_none())
            .map(|_| format!("from the {}", channel.name()));
        let leads = self.document.lines.is_empty()
            && matches!(field, Field::Prompt | Field::Input | Field::Reply);
        if !leads {
            self.document.heading(label::field_name(field), &filled.unwrap_or_default());
        }
        for piece in pieces {
            match self.bodies.text(piece) {
                _ if piece.is_withheld() => {}
                Ok(text) if text.trim().is_empty() => self.document.plain("(empty)", theme.muted),
                Ok(text) => self.text(node, field, text),
                Err(reason) => {
                    self.document.plain(&piece.preview(), Style::new());
                    self.document.plain(&reason, theme.gap);
                }
            }
            if let Some(remedy) = piece.gap() {
                let size = piece
                    .size()
                    .map(|size| format!(" ({} in all)", figures::bytes(size.get().into())));
                let state = if piece.is_withheld() { "withheld" } else { "cut short" };
                self.missing(field, &format!("{state}{}", size.unwrap_or_default()), remedy);
            }
        }
    }

    fn text(&mut self, node: NodeRef<'_>, field: Field, text: String) {
        let (class, theme) = (node.entity().class(), self.document.theme);
        self.document.content.push(text.clone());
        match field {
            Field::Input => {
                self.document.tool_input(class, &text, node.status() == Status::Waiting);
                self.input = text;
            }
            Field::Output => self.document.tool_output(class, &self.input, &text),
            Field::Error => self.document.terminal_output(&text, theme.error),
            Field::Thinking => self.document.markdown(&text, theme.comment),
            Field::Prompt if matches!(node.author(), Some(Author::Command | Author::Agent)) => {
                self.document.plain(&text, Style::new())
            }
            _ => self.document.markdown(&text, Style::new()),
        }
    }

    /// Says, where the content would be, what is missing, why, and what would bring it.
    fn missing(&mut self, field: Field, state: &str, remedy: &'static Remedy) {
        let (gap, theme) = (self.session.explain(field, remedy), self.document.theme);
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
            self.document.line([Span::styled("  No switch would help.", theme.muted)]);
        }
    }

    fn figures(&mut self, node: NodeRef<'_>) {
        if node.kind() == Kind::Request && !node.name().is_empty() {
            self.document.pair("model", node.name());
        }
        // An open turn's split changes with the clock, which its row in the tree follows.
        if let Some(end) = node.end().filter(|_| node.index == 0 && node.has_children()) {
            self.document.pair("time", &finding::shares(&node.turn.time_split(end)));
        }
        let own_first_token = || node.usage()?.first_token();
        if let Some(first_token) =
            if node.index == 0 { node.turn.first_token() } else { own_first_token() }
        {
            self.document.pair("first token", &figures::duration(first_token));
        }
        let totals = node.totals();
        if matches!(node.kind(), Kind::Turn | Kind::Subagent) && node.has_children() {
            let work = [
                (totals.llm_requests, "request"),
                (totals.tool_calls, "call"),
                (
                    totals.subagents
                        - u64::from(node.kind() == Kind::Subagent).min(totals.subagents),
                    "subagent",
                ),
            ];
            let work: Vec<String> = work
                .iter()
                .filter(|(count, _)| *count > 0)
                .map(|(count, noun)| figures::plural(*count, noun))
                .collect();
            self.document.pair("work", &work.join(" · "));
        }
        self.spending(node, &totals);
        let retries = node
            .entity()
            .facts()
            .iter()
            .map(|fact| fact.retries())
            .max()
            .filter(|&retries| retries > 0);
        retries.into_iter().for_each(|retries| self.document.pair("retries", &retries.to_string()));
        if node.is_rewound() {
            return;
        }
        let mut notes: Vec<_> =
            node.entity().facts().iter().flat_map(|fact| fact.notes()).collect();
        notes.sort_by_key(|(label, _)| *label);
        notes.dedup_by_key(|(label, _)| *label);
        for (note, value) in notes {
            self.document.pair(note.name(), value);
        }
    }

    fn spending(&mut self, node: NodeRef<'_>, totals: &Totals) {
        if totals.tokens.total().is_none() && totals.cost.is_none() {
            return;
        }
        self.document.pair("tokens", &figures::tokens(&totals.tokens));
        // A request's subtree holds the subagents that it asked for, and so does a turn's.
        let own = Some(node.own_spending())
            .filter(|own| own.tokens != totals.tokens && own.tokens.total().is_some());
        let parts = [
            Some(figures::cost(totals)),
            own.map(|own| format!("{} without subagents", figures::cost(&own))),
            (totals.estimated > 0).then(|| "at list prices".to_owned()),
            (totals.unpriced > 0).then(|| {
                format!("{} without a price", figures::plural(totals.unpriced, "request"))
            }),
        ];
        self.document.pair("cost", &parts.into_iter().flatten().collect::<Vec<_>>().join(" · "));
        if let Some(context) =
            self.session.context_at(node).filter(|_| node.kind() == Kind::Request)
        {
            let window = context
                .window
                .map(|window| format!(" of {}", figures::count(window)))
                .unwrap_or_default();
            self.document.pair("context", &format!("{}{window}", figures::count(context.tokens)));
        }
    }

    /// A span that was read as nothing in particular is worth only what its attributes say.
    fn attributes(&mut self, node: NodeRef<'_>) {
        let records =
            node.entity().facts().iter().filter_map(|fact| self.bodies.record(fact.record()?).ok());
        for record in
            records.filter_map(|record| serde_json::from_str::<serde_json::Value>(&record).ok())
        {
            let plain = |value: &serde_json::Value| {
                value.as_str().map_or_else(|| value.to_string(), str::to_owned)
            };
            let named = record["attributes"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(key, value)| (key.clone(), plain(value)));
            // OTLP/JSON lists its attributes, each with a value tagged by its type.
            let listed = record["attributes"].as_array().into_iter().flatten().map(|pair| {
                (
                    plain(&pair["key"]),
                    pair["value"]
                        .as_object()
                        .and_then(|tagged| tagged.values().next())
                        .map(plain)
                        .unwrap_or_default(),
                )
            });
            named.chain(listed).for_each(|(key, value)| self.document.pair(&key, &value));
        }
    }

    fn provenance(&mut self, node: NodeRef<'_>) {
        let provenance = node.provenance();
        let caveats = [
            (provenance.is_copy, "Copied from another session, and counted there."),
            (
                provenance.is_joined_by_guess,
                "≈ Its records share no id. They were paired by name and time.",
            ),
            (provenance.is_placed_by_guess, "≈ Its place in the tree was chosen by time."),
            (provenance.is_implied, "Known only because its children name it."),
            (provenance.is_untimed, "Nothing says when it ended."),
        ];
        let dialects: Vec<&str> =
            node.entity().facts().iter().map(|fact| fact.dialect().name).collect();
        let mut sources: Vec<String> = Field::ALL
            .iter()
            .filter_map(|&field| {
                let (channel, _) = node
                    .content(field)
                    .filter(|_| dialects.len() > 1 && node.gap(field).is_none())?;
                Some(format!("{}: {}", label::field_name(field), channel.name()))
            })
            .collect();
        let timing =
            node.entity().timed_start().filter(|_| !node.provenance().has_estimated_time());
        sources
            .push(format!("timing: {}", timing.map_or("estimated", |fact| fact.channel().name())));

        let muted = self.document.theme.muted;
        let mut fine_print = |label: &str, value: &str| {
            self.document.line(
                [format!("{label:<11} "), text::line(value)].map(|part| Span::styled(part, muted)),
            )
        };
        node.entity().id().into_iter().for_each(|id| fine_print("id", id));
        fine_print("source", &sources.join(" · "));
        fine_print("read as", &dialects.join(", "));
        let is_split =
            node.children().any(|child| matches!(child.kind(), Kind::Wait | Kind::Execution));
        if node.kind() == Kind::Tool
            && !is_split
            && timing.is_some_and(|fact| fact.channel() != spanwatch_model::Channel::Spans)
        {
            self.document.plain(
                "Its time runs from the call to the result, and includes any wait for approval.",
                muted,
            );
        }
        for (applies, caveat) in caveats {
            if applies {
                self.document.plain(caveat, muted);
            }
        }
    }
}

//! The whole report: the conversation, then the totals, then every step with its texts.

use std::io::{self, Write};

use spanwatch_model::{Kind, NodeRef, Session, Status, Time};

use super::writer::{self, Writer, code};
use crate::difference::{self, DiffLine};
use crate::export::conversation::{self, Entry};
use crate::export::excerpt::Excerpt;
use crate::export::overview::Overview;
use crate::export::step::{self, Part, Step};
use crate::export::texts::{Passage, Texts};
use crate::export::verdict::Judgement;
use crate::{figures, finding, label};

pub(in crate::export) fn write(
    excerpts: &[Excerpt<'_>],
    texts: &Texts<'_>,
    now: Time,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut writer = Writer { texts, now, out };
    for excerpt in excerpts {
        let overview = Overview::new(excerpt, texts, now);
        writer.opening("#", &overview)?;
        if let Some(judgement) = &overview.judgement {
            writer.verdict(judgement)?;
        }
        for position in excerpt.positions.clone() {
            writer.conversation(excerpt.session, position)?;
        }
        if let Some(judgement) = &overview.judgement {
            writer.judgement(judgement)?;
        }
        writer.list("## Totals", &totals(&overview))?;
        writer.list("## Files changed", &writer::changed_files(&overview))?;
        writer.list("## Findings", &writer::findings(&overview))?;
        for position in excerpt.positions.clone() {
            writer.steps(excerpt.session, position)?;
        }
    }
    Ok(())
}

impl Writer<'_> {
    fn conversation(&mut self, session: &Session, position: usize) -> io::Result<()> {
        self.paragraph(&format!("## Turn {}", position + 1))?;
        self.paragraph(&step::turn_measures(session, position, self.now).join(" · "))?;
        for entry in conversation::entries(session.turns[position].root(), self.texts) {
            match entry {
                Entry::Prompt(prompt) => {
                    let speaker = format!("**{}**", conversation::speaker(prompt.node));
                    self.passage(&speaker, &prompt.passage)?;
                }
                Entry::Reply(reply) => self.passage("**Agent**", &reply.passage)?,
                Entry::Work(steps) => {
                    if let Some(tally) = conversation::tally(&steps, self.texts, code) {
                        self.paragraph(&tally)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn judgement(&mut self, judgement: &Judgement) -> io::Result<()> {
        let Judgement { error, checks, changes, .. } = judgement;
        if error.is_none() && checks.is_empty() && changes.is_empty() {
            return Ok(());
        }
        self.paragraph("## Verdict")?;
        if let Some(error) = error {
            self.named_text("error", error)?;
        }
        for check in checks {
            self.paragraph(&format!("### {}: {}", code(&check.name), check.result.name()))?;
            for (label, value) in &check.details {
                self.named_text(label, value)?;
            }
        }
        for change in changes {
            self.paragraph(&format!("### {}: {}", code(&change.path), change.kind))?;
            self.diff(&change.diff)?;
        }
        Ok(())
    }

    fn steps(&mut self, session: &Session, position: usize) -> io::Result<()> {
        let turn = &session.turns[position];
        let own_parts = Step::new(turn.root(), self.texts).parts();
        if own_parts.is_empty() && !turn.root().has_children() {
            return Ok(());
        }
        self.paragraph(&format!("## Steps of turn {}", position + 1))?;
        self.parts(&own_parts)?;
        let mut under_call = 0;
        for (agent, node) in turn.nodes_by_agent() {
            if conversation::folds_its_work(node) {
                under_call = under_call.max(node.after());
            }
            let Some(title) = self.title(node) else { continue };
            let mut measures = step::measures(node, self.now);
            if agent.index > 0 {
                measures.push(self.named("in", agent));
            }
            self.paragraph(&format!("### {title}\n\n{}", measures.join(" · ")))?;
            self.parts(&Step::new(node, self.texts).parts())?;
            // The conversation above leaves out what was said inside a call, as by a subagent.
            if node.index < under_call
                && let Some(field) = conversation::spoken_field(node)
                && let Some(passage) = self.texts.passage(node, field)
            {
                self.passage(label::field_name(field), &passage)?;
            }
        }
        Ok(())
    }

    /// None for a node that gets no section.
    fn title(&self, node: NodeRef<'_>) -> Option<String> {
        if let Some(kind) = node.human_prompt() {
            let kind = kind.name().replace('_', "-");
            return Some(format!("Asked the user ({kind}): {}", node.answer()));
        }
        match node.kind() {
            Kind::Turn | Kind::Wait | Kind::Execution => None,
            Kind::Other if node.is_bookkeeping() && node.status() != Status::Failed => None,
            Kind::Other => Some(self.named("Step", node)),
            Kind::Prompt => Some(conversation::speaker(node).to_owned()),
            Kind::Request if node.is_side_call() => Some(self.named("Side call", node)),
            Kind::Request => Some(self.named("Model", node)),
            Kind::Tool => Some(self.named("Tool", node)),
            Kind::Subagent => Some(self.named("Subagent", node)),
        }
    }

    fn named(&self, what: &str, node: NodeRef<'_>) -> String {
        format!("{what} {}", code(&self.texts.name(node)))
    }

    fn parts(&mut self, parts: &[Part]) -> io::Result<()> {
        for part in parts {
            match part {
                Part::Argument { name, value } => self.named_text(&code(name), value)?,
                Part::Command(command) => self.fence("sh", command)?,
                Part::Diff(lines) => self.diff(lines)?,
                Part::Written(content) => self.fence("text", content)?,
                Part::Field(field, passage) => self.passage(label::field_name(*field), passage)?,
            }
        }
        Ok(())
    }

    fn named_text(&mut self, name: &str, value: &str) -> io::Result<()> {
        // A code span keeps neither line breaks nor runs of spaces.
        if value.len() < 100 && !value.contains('\n') && !value.contains("  ") {
            return self.paragraph(&format!("{name}: {}", code(value)));
        }
        self.paragraph(&format!("{name}:"))?;
        self.fence("text", value)
    }

    fn diff(&mut self, lines: &[DiffLine]) -> io::Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        let mut patch = Vec::new();
        for line in lines {
            let text: String = line.runs.iter().map(|run| run.text.as_str()).collect();
            patch.push(format!("{}{text}", difference::sign(line.kind)));
        }
        self.fence("diff", &patch.join("\n"))
    }

    pub(super) fn passage(&mut self, label: &str, passage: &Passage) -> io::Result<()> {
        match passage.remark() {
            Some(remark) => self.paragraph(&format!("{label} ({remark})"))?,
            None => self.paragraph(&format!("{label}:"))?,
        }
        if passage.text.is_empty() { Ok(()) } else { self.fence("text", &passage.text) }
    }
}

fn totals(overview: &Overview) -> Vec<String> {
    let Overview { split, totals, .. } = overview;
    let mut items = vec![
        format!("Session: {}, {}", code(&overview.id), overview.state),
        format!("Time: {} {}", figures::took(overview.time), finding::shares(split)),
        format!("Work: {}", overview.work()),
        format!("Tokens: {}", figures::tokens(totals)),
        format!("Cost: {}", figures::cost(totals)),
    ];
    if let Some(reasons) = figures::missing_tokens(totals) {
        items.push(format!("Missing: {reasons}"));
    }
    if !overview.unpriced_models.is_empty() {
        let models: Vec<String> = overview.unpriced_models.iter().map(|name| code(name)).collect();
        items.push(format!("No price for: {}", models.join(", ")));
    }
    items
}

//! A report to read. Outside text appears only in code spans and fences, so that it never becomes a
//! link or an image.

use std::io::{self, Write};

use spanwatch_model::{Field, Kind, NodeRef, Session, Status, Time, Totals};

use super::texts::{CONTENT, Texts};
use crate::{figures, finding, label, text};

pub(super) fn write(
    sessions: &[&Session],
    texts: &Texts<'_>,
    now: Time,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut report = Report { texts, now, out };
    for session in sessions {
        report.overview(session)?;
        report.findings(session)?;
        for position in 0..session.turns.len() {
            report.turn(session, position)?;
        }
    }
    Ok(())
}

struct Report<'a> {
    texts: &'a Texts<'a>,
    now: Time,
    out: &'a mut dyn Write,
}

impl Report<'_> {
    fn overview(&mut self, session: &Session) -> io::Result<()> {
        let texts = self.texts;
        let totals = &session.totals;
        writeln!(self.out, "# Session {}\n", code(&texts.identifier(&session.id())))?;
        if let Some(title) = texts.line(session.about.title.get()) {
            self.item("Title", &code(&title))?;
        }
        if let Some(agent) = session.about.agent.get() {
            self.item("Agent", &code(&texts.identifier(agent)))?;
        }
        if let Some(folder) = texts.line(session.about.cwd.get()) {
            self.item("Folder", &code(&folder))?;
        }
        if let Some(start) = session.start() {
            self.item("Started", &figures::timestamp(start))?;
        }
        self.item("State", session.state.name())?;
        let split = session.time_split(self.now);
        let time = format!("{} {}", figures::took(split.total()), finding::shares(&split));
        self.item("Time", &time)?;
        self.item("Work", &work(totals))?;
        self.item("Tokens", &figures::tokens(totals))?;
        self.item("Cost", &figures::cost(totals))?;
        if let Some(reasons) = figures::missing_tokens(totals) {
            self.item("Missing", &reasons)?;
        }
        let unpriced: Vec<String> =
            session.unpriced_models().iter().map(|model| code(&texts.identifier(model))).collect();
        if !unpriced.is_empty() {
            self.item("No price for", &unpriced.join(", "))?;
        }
        writeln!(self.out)
    }

    fn findings(&mut self, session: &Session) -> io::Result<()> {
        let findings = session.findings(self.now);
        if findings.is_empty() {
            return Ok(());
        }
        writeln!(self.out, "## Findings\n")?;
        for found in &findings {
            let sentence = code(&self.texts.identifier(&finding::sentence(found, session)));
            self.item(&format!("Turn {}", found.place.turn + 1), &sentence)?;
        }
        writeln!(self.out)
    }

    fn item(&mut self, label: &str, value: &str) -> io::Result<()> {
        writeln!(self.out, "- {label}: {}", value.trim_end())
    }

    fn turn(&mut self, session: &Session, position: usize) -> io::Result<()> {
        let (turn, number) = (&session.turns[position], position + 1);
        let mut details = self.details(turn.root());
        if session.is_abandoned(position) {
            details.insert(1, "abandoned".to_owned());
        }
        let shares = finding::shares(&turn.time_split(self.now));
        if !shares.is_empty() {
            details.push(shares);
        }
        writeln!(self.out, "## Turn {number}\n\n{}\n", details.join(" · "))?;
        for (agent, node) in turn.nodes_by_agent() {
            if node.kind() != Kind::Turn {
                let Some(title) = self.title(node) else { continue };
                let mut details = self.details(node);
                if agent.index > 0 {
                    details.push(self.named("in", agent));
                }
                writeln!(self.out, "### {title}\n\n{}\n", details.join(" · "))?;
            }
            self.contents(node)?;
        }
        Ok(())
    }

    /// None for a node that gets no section.
    fn title(&self, node: NodeRef<'_>) -> Option<String> {
        if let Some(kind) = node.human_prompt() {
            let kind = kind.name().replace('_', "-");
            return Some(format!("Asked you ({kind}): {}", node.answer()));
        }
        match node.kind() {
            Kind::Turn | Kind::Wait | Kind::Execution => None,
            Kind::Other if node.is_bookkeeping() && node.status() != Status::Failed => None,
            Kind::Other => Some(self.named("Step", node)),
            Kind::Prompt => Some("You".to_owned()),
            Kind::Request if node.is_side_call() => Some(self.named("Side call", node)),
            Kind::Request => Some(self.named("Model", node)),
            Kind::Tool => Some(self.named("Tool", node)),
            Kind::Subagent => Some(self.named("Subagent", node)),
        }
    }

    fn named(&self, what: &str, node: NodeRef<'_>) -> String {
        format!("{what} {}", code(&self.texts.name(node)))
    }

    fn details(&self, node: NodeRef<'_>) -> Vec<String> {
        let spent = if matches!(node.kind(), Kind::Turn | Kind::Subagent) {
            node.totals()
        } else {
            node.spent()
        };
        let mut details = vec![node.status().name().to_owned()];
        if node.is_copy() {
            details.push("copied from another session".to_owned());
        }
        let took = node.duration(self.now);
        if took.is_known() {
            details.push(figures::took(took));
        }
        details.extend(label::unmarked_wait(node, self.now).map(str::to_owned));
        if spent.tokens.total().is_some() {
            details.push(format!("{} tokens", figures::all_tokens(&spent)));
            details.push(figures::cost(&spent));
        }
        details
    }

    fn contents(&mut self, node: NodeRef<'_>) -> io::Result<()> {
        for field in CONTENT {
            // A call that starts a subagent has the task in its input too.
            if node.kind() == Kind::Tool && field == Field::Prompt {
                continue;
            }
            let Some((_, pieces)) = node.content(field) else { continue };
            let is_incomplete = pieces.iter().any(|piece| piece.gap().is_some());
            let label = label::field_name(field);
            let content = self.texts.field(node, field).unwrap_or_default();
            if !content.trim().is_empty() {
                let content = text::block(&content);
                let fence = "`".repeat((longest_backticks(&content) + 1).max(3));
                let note = if is_incomplete { " (cut short by the agent)" } else { "" };
                writeln!(self.out, "{label}{note}:\n\n{fence}text\n{content}\n{fence}\n")?;
            } else if is_incomplete && field != Field::Thinking {
                writeln!(self.out, "{label}: withheld.\n")?;
            }
        }
        Ok(())
    }
}

fn work(totals: &Totals) -> String {
    let counts = [
        (totals.user_prompts, "prompt"),
        (totals.llm_requests, "request"),
        (totals.llm_errors, "API error"),
        (totals.tool_calls, "call"),
        (totals.subagents, "subagent"),
    ];
    figures::plurals(&counts).join(", ")
}

/// One line of text as a code span, whatever backticks it holds.
fn code(line: &str) -> String {
    let ticks = "`".repeat(longest_backticks(line) + 1);
    let padding = if line.contains('`') || line.is_empty() { " " } else { "" };
    format!("{ticks}{padding}{}{padding}{ticks}", text::line(line))
}

fn longest_backticks(content: &str) -> usize {
    content.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

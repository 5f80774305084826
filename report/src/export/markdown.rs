//! A report to read. Outside text appears only in code spans and fences, so that it never becomes a
//! link or an image.

use std::io::{self, Write};

use spanwatch_model::{Field, Kind, NodeRef, Session, Status, Time, Totals, Turn};

use super::{CONTENT, Export, Texts};
use crate::{figures, finding, label, text};

pub(super) fn write(export: &Export<'_>, texts: &Texts<'_>, out: &mut dyn Write) -> io::Result<()> {
    let mut report = Report { texts, now: export.now, out };
    for session in export.sessions {
        report.overview(session)?;
        session.turns.iter().zip(1..).try_for_each(|(turn, number)| report.turn(turn, number))?;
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
        let (texts, totals) = (self.texts, &session.totals);
        writeln!(self.out, "# Session {}\n", code(&texts.identifier(&session.id())))?;
        let unpriced: Vec<String> =
            session.unpriced_models().iter().map(|m| code(&texts.identifier(m))).collect();
        let split = session.time_split(self.now);
        let facts = [
            ("Title", texts.line(session.about.title.get()).as_deref().map(code)),
            ("Agent", session.about.agent.get().map(|agent| code(&texts.identifier(agent)))),
            ("Folder", texts.line(session.about.cwd.get()).as_deref().map(code)),
            ("Started", session.start().map(figures::timestamp)),
            ("State", Some(session.state.name().to_owned())),
            (
                "Time",
                Some(format!("{} {}", figures::duration(split.total()), finding::shares(&split))),
            ),
            ("Work", Some(work(totals))),
            ("Tokens", Some(figures::tokens(&totals.tokens))),
            ("Cost", Some(figures::cost(totals))),
            ("No price for", (!unpriced.is_empty()).then(|| unpriced.join(", "))),
        ];
        for (label, value) in facts {
            value
                .into_iter()
                .try_for_each(|value| writeln!(self.out, "- {label}: {}", value.trim_end()))?;
        }
        for (index, found) in session.findings(self.now).iter().enumerate() {
            let heading = if index == 0 { "\n## Findings\n\n" } else { "" };
            let sentence = code(&texts.identifier(&finding::sentence(found, session)));
            writeln!(self.out, "{heading}- Turn {}: {sentence}", found.place.turn + 1)?;
        }
        writeln!(self.out)
    }

    fn turn(&mut self, turn: &Turn, number: usize) -> io::Result<()> {
        let shares = finding::shares(&turn.time_split(self.now));
        writeln!(self.out, "## Turn {number}\n\n{}\n", self.details(turn.root(), [shares]))?;
        for (agent, node) in turn.nodes_by_agent() {
            let by = (agent.index > 0).then(|| format!("in {}", code(&self.texts.name(agent))));
            let is_routine = node.is_bookkeeping() && node.status() != Status::Failed;
            let title = match (node.kind(), node.human_prompt()) {
                (Kind::Turn, _) => None,
                (_, Some(kind)) => Some(format!(
                    "Asked you ({}): {}",
                    kind.name().replace('_', "-"),
                    node.answer()
                )),
                (Kind::Wait | Kind::Execution, _) => continue,
                (Kind::Other, _) if is_routine => continue,
                (Kind::Prompt, _) => Some("You".to_owned()),
                (Kind::Request, _) if node.is_side_call() => Some(self.named("Side call", node)),
                (Kind::Request, _) => Some(self.named("Model", node)),
                (Kind::Tool, _) => Some(self.named("Tool", node)),
                (Kind::Subagent, _) => Some(self.named("Subagent", node)),
                (Kind::Other, _) => Some(self.named("Step", node)),
            };
            if let Some(title) = title {
                writeln!(self.out, "### {title}\n\n{}\n", self.details(node, by))?;
            }
            self.contents(node)?;
        }
        Ok(())
    }

    fn named(&self, what: &str, node: NodeRef<'_>) -> String {
        format!("{what} {}", code(&self.texts.name(node)))
    }

    fn details(&self, node: NodeRef<'_>, more: impl IntoIterator<Item = String>) -> String {
        let spent = if matches!(node.kind(), Kind::Turn | Kind::Subagent) {
            node.totals()
        } else {
            node.spent()
        };
        let parts = [
            Some(node.status().name().to_owned()),
            node.is_copy().then(|| "copied from another session".to_owned()),
            node.duration(self.now).map(figures::duration),
            spent.tokens.total().map(|tokens| {
                format!("{} tokens · {}", figures::count(tokens), figures::cost(&spent))
            }),
        ];
        let parts: Vec<String> =
            parts.into_iter().flatten().chain(more).filter(|part| !part.is_empty()).collect();
        parts.join(" · ")
    }

    fn contents(&mut self, node: NodeRef<'_>) -> io::Result<()> {
        // A call that starts a subagent has the task in its input too.
        for field in
            CONTENT.into_iter().filter(|&field| (node.kind(), field) != (Kind::Tool, Field::Prompt))
        {
            let label = label::field_name(field);
            let is_incomplete = node
                .content(field)
                .is_some_and(|(_, pieces)| pieces.iter().any(|p| p.gap().is_some()));
            match self.texts.field(node, field).filter(|content| !content.trim().is_empty()) {
                Some(content) => {
                    let content = text::block(&content);
                    let fence = "`".repeat((longest_backticks(&content) + 1).max(3));
                    let note = if is_incomplete { " (cut short by the agent)" } else { "" };
                    writeln!(self.out, "{label}{note}:\n\n{fence}text\n{content}\n{fence}\n")?;
                }
                None if is_incomplete && field != Field::Thinking => {
                    writeln!(self.out, "{label}: withheld.\n")?
                }
                None => {}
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
    let counts = counts
        .into_iter()
        .filter(|&(count, _)| count > 0)
        .map(|(count, noun)| figures::plural(count, noun));
    counts.collect::<Vec<_>>().join(", ")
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

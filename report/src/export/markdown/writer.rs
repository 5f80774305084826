//! The pieces that the full report and the brief one share.

use std::io::{self, Write};

use spanwatch_model::Time;

use crate::export::overview::Overview;
use crate::export::texts::Texts;
use crate::export::verdict::Judgement;
use crate::{figures, text};

pub(super) struct Writer<'a> {
    pub texts: &'a Texts<'a>,
    pub now: Time,
    pub out: &'a mut dyn Write,
}

impl Writer<'_> {
    /// The title, and a line each on what this is and what it took.
    pub fn opening(&mut self, heading: &str, overview: &Overview) -> io::Result<()> {
        self.paragraph(&format!("{heading} Session {}", code(&overview.title)))?;
        let mut facts = Vec::new();
        facts.extend(overview.agent.as_deref().map(code));
        facts.extend(overview.folder.as_deref().map(code));
        facts.extend(overview.started.clone());
        facts.extend(overview.range.clone());
        facts.push(figures::took(overview.time));
        facts.push(overview.work());
        facts.push(figures::cost(&overview.totals));
        facts.retain(|fact| !fact.is_empty());
        self.paragraph(&facts.join(" · "))
    }

    pub fn verdict(&mut self, judgement: &Judgement) -> io::Result<()> {
        let mut facts = vec![format!("**Verdict: {}**", figures::verdict(judgement.verdict))];
        if !judgement.attempt.is_empty() {
            facts.push(code(&judgement.attempt));
        }
        facts.extend(judgement.score.clone());
        facts.extend(judgement.reason.as_deref().map(|reason| code(&text::fit(reason, 300))));
        self.paragraph(&facts.join(" · "))
    }

    pub fn paragraph(&mut self, markdown: &str) -> io::Result<()> {
        writeln!(self.out, "{markdown}\n")
    }

    /// Nothing, not even the title, if there are no items.
    pub fn list(&mut self, title: &str, items: &[String]) -> io::Result<()> {
        if items.is_empty() {
            return Ok(());
        }
        self.paragraph(title)?;
        for item in items {
            writeln!(self.out, "- {}", item.trim_end())?;
        }
        writeln!(self.out)
    }

    pub fn fence(&mut self, language: &str, content: &str) -> io::Result<()> {
        let fence = "`".repeat((longest_backticks(content) + 1).max(3));
        writeln!(self.out, "{fence}{language}\n{content}\n{fence}\n")
    }
}

pub(super) fn findings(overview: &Overview) -> Vec<String> {
    let findings = overview.findings.iter();
    findings.map(|found| format!("Turn {}: {}", found.turn, code(&found.sentence))).collect()
}

pub(super) fn changed_files(overview: &Overview) -> Vec<String> {
    let mut items = Vec::new();
    for (path, counts) in &overview.changed_files {
        let path = code(&text::fit_end(path, 200));
        items.push(match counts {
            Some(counts) => format!("{path} +{} −{}", counts.added, counts.removed),
            None => path,
        });
    }
    items
}

/// One line of text as a code span, whatever backticks it holds.
pub(crate) fn code(line: &str) -> String {
    let line = text::line(line);
    let ticks = "`".repeat(longest_backticks(&line) + 1);
    let padding = if line.contains('`') || line.is_empty() { " " } else { "" };
    format!("{ticks}{padding}{line}{padding}{ticks}")
}

fn longest_backticks(content: &str) -> usize {
    content.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

//! Totals by session as plain text, with the verdicts of eval runs.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};

use jiff::tz::TimeZone;
use spanwatch_model::insight::Digest;
use spanwatch_model::{
    Attempt, Counted, EvalRun, Field, Intake, Key, Kind, NodeRef, Session, Time, Totals,
};

use crate::short_ids::ShortIds;
use crate::{export, figures, label, notices, text};

const LABEL_TITLES: [&str; 5] = ["SESSION", "AGENT", "STARTED", "STATE", "TITLE"];
const FIGURE_TITLES: [&str; 8] =
    ["REQUESTS", "ERRORS", "CALLS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST"];

pub struct Summary<'a> {
    /// Oldest first.
    pub sessions: &'a [&'a Digest],
    pub intake: &'a Intake,
}

impl Summary<'_> {
    /// `steps` has the [`steps_text`] of the sessions whose steps are wanted.
    pub fn write(
        &self,
        steps: &HashMap<Key, String>,
        zone: &TimeZone,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        self.write_table(zone, out)?;
        self.write_unpriced(out)?;
        if let Some(reasons) = figures::missing_tokens(&self.totals()) {
            writeln!(out, "\n{reasons}")?;
        }
        // Oldest first, like the table.
        for run in self.intake.eval_runs().iter().rev() {
            write_run(run, out)?;
        }
        for text in self.sessions.iter().filter_map(|session| steps.get(&session.key())) {
            write!(out, "\n{text}")?;
        }
        self.write_skipped(out)
    }

    pub(crate) fn totals(&self) -> Totals {
        let mut totals = Totals::default();
        for session in self.sessions {
            totals += &session.totals;
        }
        totals
    }

    fn write_table(&self, zone: &TimeZone, out: &mut dyn Write) -> io::Result<()> {
        if self.sessions.is_empty() {
            return writeln!(out, "No sessions.");
        }
        let header = LABEL_TITLES.into_iter().chain(FIGURE_TITLES).map(String::from).collect();
        let mut rows = vec![header];
        let ids = ShortIds::among(self.sessions.iter().copied());
        for session in self.sessions {
            let mut row = label_cells(session, &ids, zone);
            row.extend(figure_cells(&session.totals));
            rows.push(row);
        }
        if self.sessions.len() > 1 {
            let mut row = vec!["total".to_owned()];
            row.resize(LABEL_TITLES.len(), String::new());
            row.extend(figure_cells(&self.totals()));
            rows.push(row);
        }
        for row in text::columns(&rows, LABEL_TITLES.len()) {
            writeln!(out, "{row}")?;
        }
        Ok(())
    }

    fn write_unpriced(&self, out: &mut dyn Write) -> io::Result<()> {
        let models: BTreeSet<_> =
            self.sessions.iter().flat_map(|session| &session.unpriced_models).collect();
        if models.is_empty() {
            return Ok(());
        }
        writeln!(out, "\n{}", figures::unpriced(models))
    }

    fn write_skipped(&self, out: &mut dyn Write) -> io::Result<()> {
        if !self.intake.skipped.is_empty() {
            writeln!(out, "\nSkipped:")?;
        }
        for ((source, reason), skipped) in &self.intake.skipped {
            writeln!(out, "  {}", notices::skipped(source, reason, skipped))?;
        }
        Ok(())
    }
}

fn label_cells(session: &Digest, ids: &ShortIds<'_>, zone: &TimeZone) -> Vec<String> {
    let started = match session.start {
        Some(start) => figures::local(start, zone, "%Y-%m-%d %H:%M"),
        None => "?".to_owned(),
    };
    let state = if session.has_failed() { "failed" } else { session.state.name() };
    let verdict = session.eval.as_ref().and_then(|eval| eval.attempt.verdict);
    vec![
        ids.of(&session.id),
        session.agent.as_deref().unwrap_or("?").to_owned(),
        started,
        verdict.map_or(state, |verdict| verdict.name()).to_owned(),
        text::fit(&text::line(session.title().unwrap_or_default()), 32).into_owned(),
    ]
}

fn figure_cells(totals: &Totals) -> [String; FIGURE_TITLES.len()] {
    let [input, output, cache_read, cache_write] = figures::buckets(totals);
    [
        figures::exact(totals.known(Counted::REQUESTS)),
        figures::exact(totals.known(Counted::ERRORS)),
        figures::exact(totals.known(Counted::TOOL_CALLS)),
        input,
        output,
        cache_read,
        cache_write,
        figures::cost(totals),
    ]
}

/// The count of its verdicts, and why each of its failures failed.
fn write_run(run: &EvalRun, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\nRun {}: {}", text::line(&run.name), figures::verdicts(&run.attempts))?;
    if let Some(gap) = run.gap() {
        writeln!(out, "  {}", gap.explanation)?;
    }
    for attempt in run.attempts.iter().filter(|attempt| attempt.is_failure()) {
        let verdict = figures::verdict(attempt.verdict);
        writeln!(out, "  {verdict:9}{}", text::fit(&failure(attempt), 160))?;
    }
    Ok(())
}

fn failure(attempt: &Attempt) -> String {
    let names: Vec<String> = attempt.experiment.iter().cloned().chain(attempt.label()).collect();
    let name = names.join(" ");
    match &attempt.reason {
        Some(reason) => text::line(&format!("{name}: {}", export::mask(reason))),
        None => text::line(&name),
    }
}

/// What a fork inherited is listed in the session that it came from.
pub(crate) fn steps(session: &Session) -> impl Iterator<Item = NodeRef<'_>> {
    session.nodes().filter(|node| !node.is_copy())
}

/// The session's id, and a line for each prompt, call and wait. `now` is where an open wait is cut
/// off.
pub fn steps_text(session: &Session, now: Time) -> String {
    let mut steps_text = text::line(&session.id()) + "\n";
    for node in steps(session) {
        if node.is_user_prompt() {
            let line = format!("> {}", first_words(node, Field::Prompt));
            steps_text += &format!("  {}\n", text::line(&line));
        } else if node.kind() == Kind::Tool {
            let input = first_words(node, Field::Input);
            let line = format!("{}: {} {input}", node.status().name(), node.name());
            steps_text += &format!("    {}\n", text::line(&line));
        } else if let Some(kind) = node.human_prompt() {
            let line = format!("{} {}", kind.name(), label::answer(node, now));
            steps_text += &format!("      {}\n", text::line(&line));
        }
    }
    steps_text
}

fn first_words(node: NodeRef<'_>, field: Field) -> &str {
    match node.get().preview(field) {
        Some(words) => words,
        None if node.gap(field).is_some() => "(withheld)",
        None => "",
    }
}

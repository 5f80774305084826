//! What the readable formats say about an excerpt as a whole. All text in it is masked and cleaned.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::tz::TimeZone;
use spanwatch_model::insight::TimeSplit;
use spanwatch_model::tool_input::LineCounts;
use spanwatch_model::{Counted, Field, Figure, NodeRef, Status, Time, ToolClass, Totals};

use super::conversation::is_report;
use super::excerpt::Excerpt;
use super::step::relative_path;
use super::texts::Texts;
use super::verdict::Judgement;
use crate::{difference, figures, finding, text};

const TITLE_CELLS: usize = 80;

pub(super) struct Overview {
    pub id: String,
    /// The id, if there is nothing better.
    pub title: String,
    pub agent: Option<String>,
    pub folder: Option<String>,
    pub started: Option<String>,
    /// `turns 3–5 of 12`, unless it is the whole session.
    pub range: Option<String>,
    pub state: &'static str,
    /// Unknown if it has no turns, as an attempt that was skipped.
    pub time: Figure<Duration>,
    pub split: TimeSplit,
    pub totals: Totals,
    pub unpriced_models: Vec<String>,
    pub findings: Vec<TurnFinding>,
    /// By path, the sum over the edits to it. None if one of them does not show its lines.
    pub changed_files: BTreeMap<String, Option<LineCounts>>,
    pub judgement: Option<Judgement>,
}

pub(super) struct TurnFinding {
    /// Counted from one.
    pub turn: usize,
    pub sentence: String,
}

impl Overview {
    pub fn new(excerpt: &Excerpt<'_>, texts: &Texts<'_>, now: Time) -> Overview {
        let session = excerpt.session;
        let id = texts.identifier(&session.id());
        let totals = excerpt.totals();
        let split = excerpt.time_split(now);
        let unpriced = if totals.unpriced > 0 { session.unpriced_models() } else { Vec::new() };
        let start = excerpt.turns().next().map(|turn| turn.start()).or(session.start());
        Overview {
            title: title(excerpt, texts).unwrap_or_else(|| id.clone()),
            id,
            agent: session.about.agent.get().map(|agent| texts.identifier(agent)),
            folder: texts.line(session.about.cwd.get()),
            started: start.map(moment),
            range: range(excerpt),
            state: session.state.name(),
            time: if excerpt.positions.is_empty() { Figure::Unknown } else { split.total() },
            split,
            totals,
            unpriced_models: unpriced
                .iter()
                .map(|lack| texts.identifier(&figures::unpriced_name(lack)))
                .collect(),
            findings: findings(excerpt, texts, now),
            changed_files: changed_files(excerpt, texts),
            judgement: session.about.eval.as_ref().map(|eval| Judgement::new(eval, texts)),
        }
    }

    pub fn has_figures(&self) -> bool {
        self.time.is_known() || self.totals.all_tokens().is_known() || self.totals.cost().is_known()
    }

    /// `4 prompts, 31 requests, 56 calls`.
    pub fn work(&self) -> String {
        let totals = &self.totals;
        let counts = [
            (totals.user_prompts, "prompt"),
            (totals.llm_requests, "request"),
            (totals.llm_errors, "API error"),
            (totals.tool_calls, "call"),
            (totals.subagents, "subagent"),
        ];
        figures::plurals(&counts).join(", ")
    }

    /// A count, or `?` where no channel marks such things.
    pub fn count(&self, what: Counted) -> String {
        figures::exact(self.totals.known(what))
    }
}

/// In UTC, since the reader may be anywhere.
pub(super) fn moment(time: Time) -> String {
    figures::local(time, &TimeZone::UTC, "%Y-%m-%d %H:%M UTC")
}

/// The start of a turn's prompt.
pub(super) fn topic(turn: NodeRef<'_>, texts: &Texts<'_>) -> Option<String> {
    if is_report(turn) {
        return texts.preview(turn, Field::Prompt);
    }
    let prompt = texts.field(turn, Field::Prompt)?;
    let line = prompt.lines().map(text::line).find(|line| !line.is_empty())?;
    Some(text::fit(&line, TITLE_CELLS).into_owned())
}

/// A prompt from outside the excerpt was not chosen to be shared.
fn title(excerpt: &Excerpt<'_>, texts: &Texts<'_>) -> Option<String> {
    if let Some(title) = texts.title(excerpt.session) {
        return Some(text::fit(&title, TITLE_CELLS).into_owned());
    }
    topic(excerpt.turns().find(|turn| !turn.is_bare_command())?.root(), texts)
}

fn range(excerpt: &Excerpt<'_>) -> Option<String> {
    if excerpt.is_whole() {
        return None;
    }
    let (first, last) = (excerpt.positions.start + 1, excerpt.positions.end);
    let turns =
        if first == last { format!("turn {first}") } else { format!("turns {first}–{last}") };
    Some(format!("{turns} of {}", excerpt.session.turns.len()))
}

fn findings(excerpt: &Excerpt<'_>, texts: &Texts<'_>, now: Time) -> Vec<TurnFinding> {
    let mut findings = Vec::new();
    for found in excerpt.session.findings(now) {
        if excerpt.positions.contains(&found.place.turn) {
            let sentence = texts.identifier(&finding::sentence(&found, excerpt.session));
            findings.push(TurnFinding { turn: found.place.turn + 1, sentence });
        }
    }
    findings.sort_by_key(|found| found.turn);
    findings
}

fn changed_files(excerpt: &Excerpt<'_>, texts: &Texts<'_>) -> BTreeMap<String, Option<LineCounts>> {
    let mut files = BTreeMap::new();
    for call in excerpt.nodes() {
        let is_edit = matches!(call.class(), Some(ToolClass::FileEdit | ToolClass::FileWrite));
        if !is_edit || call.status() != Status::Completed || call.is_copy() {
            continue;
        }
        let Some(input) = texts.tool_input(call) else { continue };
        for file in &input.changed_files {
            let path = relative_path(&file.path, excerpt.session, texts);
            let sum = files.entry(path).or_insert(Some(LineCounts::default()));
            *sum = [*sum, difference::line_counts(file)].into_iter().sum();
        }
    }
    files
}

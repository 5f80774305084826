//! What is missing from a session, why, and what would bring it back: a query on the tree.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::channel_totals::ChannelTotals;
use crate::fact::{
    Cause, Channel, Channels, Content, Dialect, EvalRun, Fact, Field, Hint, Key, Remedy, Switch,
    Time,
};
use crate::session::{Intake, Session, State};
use crate::tree::Node;

/// SDKs export every five seconds by default. What is younger than this may still be on its way.
const EXPORT_DELAY: Duration = Duration::from_secs(6);

static NEVER_ENDED: Remedy = Remedy::new(
    Cause::NeverEnded,
    "A span is sent only when it ends, and this parent span never came: the process was \
     killed, its last export was lost, or it is a caller's span that was sent elsewhere.",
    &[],
);

static LOST: Remedy = Remedy::new(
    Cause::NotExported,
    "The log events' numbers have holes: those exports were sent while nothing was listening. \
     Start spanwatch before the agent.",
    &[],
);

#[derive(Clone, Debug, Default)]
pub struct Diagnosis {
    /// The open ones first.
    pub gaps: Vec<Gap>,
    pub coverage: BTreeMap<(Field, Channel), Coverage>,
    pub totals: Vec<ChannelTotals>,
}

/// Everything of one field that is missing for one reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    pub field: Field,
    pub cause: Cause,
    pub explanation: &'static str,
    /// The switches that are not on yet.
    pub fix: Vec<&'static Switch>,
    /// None while it is still missing.
    pub filled_from: Option<Channel>,
    pub count: u64,
    /// The first node that it affects.
    pub node: Option<Key>,
}

/// How one channel has one field, in numbers of nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    pub present: u64,
    /// Missing or cut here, and whole on another channel.
    pub filled: u64,
    pub truncated: u64,
    pub redacted: u64,
    pub absent: u64,
    /// The first node that is not whole.
    pub node: Option<Key>,
}

/// What the nodes in one [`Gap`] have in common. The order is that of [`Diagnosis::gaps`].
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Missing {
    filled_from: Option<Channel>,
    field: Field,
    remedy: &'static Remedy,
}

#[derive(Default)]
struct Occurrences {
    count: u64,
    first: Option<Key>,
}

#[derive(Default)]
struct Tally {
    missing: BTreeMap<Missing, Occurrences>,
    coverage: BTreeMap<(Field, Channel), Coverage>,
    dialects: BTreeSet<&'static Dialect>,
}

impl Session {
    pub fn diagnose(&self, now: Time) -> Diagnosis {
        // A time that is far ahead is from a clock that is wrong, and says nothing of its age.
        let is_settled =
            |end: Time| self.state == State::Ended || end.distance(now) >= EXPORT_DELAY;
        let mut tally = Tally::default();
        for turn in &self.turns {
            for node in turn.on_loan().nodes() {
                if node.end().is_some_and(is_settled) || node.is_pending_prompt() {
                    tally.add_node(&node);
                }
            }
        }
        tally.add_absent_channels(self.channels);
        for gap in self.open_gaps() {
            tally.add(Missing::unfilled(gap.field, gap.remedy), None);
        }
        let lost = self.numbering.lost();
        if lost > 0 {
            let records = Missing::unfilled(Field::Records, &LOST);
            tally.missing.insert(records, Occurrences { count: lost, first: None });
        }

        let mut gaps = Vec::new();
        for (Missing { filled_from, field, remedy }, Occurrences { count, first }) in tally.missing
        {
            gaps.push(Gap { filled_from, count, node: first, ..self.explain(field, remedy) });
        }
        Diagnosis { gaps, coverage: tally.coverage, totals: self.totals_by_channel() }
    }

    /// One gap, with only the advice that applies to this session.
    pub fn explain(&self, field: Field, remedy: &'static Remedy) -> Gap {
        let mut fix = remedy.fix.to_vec();
        fix.retain(|switch| !self.about.switches_on.contains(switch));
        let is_switched_on = fix.is_empty() && !remedy.fix.is_empty();
        if remedy.cause == Cause::Redacted && is_switched_on {
            let explanation =
                "The switch for this is on, and still the producer sent nothing here.";
            return Gap::new(field, Cause::NotRecorded, explanation);
        }
        Gap { fix, ..Gap::new(field, remedy.cause, remedy.explanation) }
    }
}

impl Intake {
    /// What is missing from no session in particular.
    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        self.skipped_gaps().chain(self.eval_runs().into_iter().filter_map(|run| run.gap()))
    }

    /// The records that were skipped. Nobody knows whose they were.
    fn skipped_gaps(&self) -> impl Iterator<Item = Gap> {
        let mut of_unknown_type = 0;
        for ((_, reason), skipped) in &self.skipped {
            if !skipped.damaged && reason.starts_with("unknown") {
                of_unknown_type += skipped.count;
            }
        }
        let gap = |count, explanation| Gap {
            count,
            ..Gap::new(Field::Records, Cause::Unreadable, explanation)
        };
        let damaged = gap(
            self.damaged_records(),
            "These records are damaged or were refused; `skipped` says where.",
        );
        let unknown = gap(
            of_unknown_type,
            "These records are of types that spanwatch does not know; `skipped` names them.",
        );
        [damaged, unknown].into_iter().filter(|gap| gap.count > 0)
    }
}

impl EvalRun {
    /// What is missing from the run as a whole.
    pub fn gap(&self) -> Option<Gap> {
        let remedy = self.state.remedy()?;
        Some(Gap::new(Field::Records, remedy.cause, remedy.explanation))
    }
}

impl Diagnosis {
    pub fn open_gaps(&self) -> impl Iterator<Item = &Gap> {
        self.gaps.iter().filter(|gap| gap.filled_from.is_none())
    }

    /// Adds another session's, so that what both lack for one reason is one gap. The reasons why
    /// channels' totals differ are each session's own, and are left out.
    pub fn absorb(&mut self, other: &Diagnosis) {
        for gap in &other.gaps {
            match self.gaps.iter_mut().find(|known| known.is_like(gap)) {
                Some(known) => {
                    known.count += gap.count;
                    known.fix.extend(&gap.fix);
                    known.fix.sort_unstable();
                    known.fix.dedup();
                }
                None => self.gaps.push(gap.clone()),
            }
        }
        self.gaps.sort_by_key(|gap| (gap.filled_from, gap.field));
        for (cell, counts) in &other.coverage {
            let sums = self.coverage.entry(*cell).or_default();
            sums.present += counts.present;
            sums.filled += counts.filled;
            sums.truncated += counts.truncated;
            sums.redacted += counts.redacted;
            sums.absent += counts.absent;
        }
        let sum =
            |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).reduce(u64::saturating_add);
        for totals in &other.totals {
            match self.totals.iter_mut().find(|known| known.channel == totals.channel) {
                Some(known) => {
                    known.requests = sum(known.requests, totals.requests);
                    known.calls = sum(known.calls, totals.calls);
                    known.tokens = known.tokens + totals.tokens;
                }
                None => self.totals.push(ChannelTotals { differences: Vec::new(), ..*totals }),
            }
        }
    }

    /// The fewest switches that close every open gap that a switch can close.
    pub fn switches(&self) -> Vec<&'static Switch> {
        let all: BTreeSet<&'static Switch> =
            self.open_gaps().flat_map(|gap| gap.fix.iter().copied()).collect();
        all.iter()
            .copied()
            .filter(|switch| !all.iter().any(|other| other.includes.contains(switch)))
            .collect()
    }
}

impl Gap {
    /// Whether the same thing is missing for the same reason.
    pub fn is_like(&self, other: &Gap) -> bool {
        self.field == other.field
            && self.explanation == other.explanation
            && self.filled_from == other.filled_from
    }

    fn new(field: Field, cause: Cause, explanation: &'static str) -> Gap {
        Gap { field, cause, explanation, fix: Vec::new(), filled_from: None, count: 1, node: None }
    }
}

impl Missing {
    fn unfilled(field: Field, remedy: &'static Remedy) -> Missing {
        Missing { filled_from: None, field, remedy }
    }
}

impl Tally {
    fn add(&mut self, missing: Missing, node: Option<Key>) {
        let occurrences = self.missing.entry(missing).or_default();
        occurrences.count += 1;
        occurrences.first = occurrences.first.or(node);
    }

    fn add_node(&mut self, node: &Node) {
        let facts = node.entity().facts();
        self.dialects.extend(facts.iter().map(Fact::dialect));
        if lacks_its_span(node) {
            self.add(Missing::unfilled(Field::Spans, &NEVER_ENDED), Some(node.key()));
        }
        for field in node.expected_fields() {
            self.add_coverage(node, field);
            let mut versions = facts.iter().flat_map(|fact| fact.pieces(field));
            if let Some(remedy) = node.gap(field) {
                self.add(Missing::unfilled(field, remedy), Some(node.key()));
            } else if let Some(remedy) = versions.find_map(Content::gap) {
                let filled_from = node.content(field).map(|(channel, _)| channel);
                self.add(Missing { filled_from, field, remedy }, Some(node.key()));
            }
        }
    }

    fn add_coverage(&mut self, node: &Node, field: Field) {
        for fact in node.entity().facts() {
            let pieces = fact.pieces(field);
            if pieces.is_empty() {
                continue;
            }
            let coverage = self.coverage.entry((field, fact.channel())).or_default();
            let Some(flawed) = pieces.iter().find(|piece| piece.gap().is_some()) else {
                coverage.present += 1;
                continue;
            };
            coverage.node.get_or_insert(node.key());
            if node.gap(field).is_none() {
                coverage.filled += 1;
            } else if flawed.is_truncated() {
                coverage.truncated += 1;
            } else if flawed.gap().is_some_and(|remedy| remedy.cause == Cause::Redacted) {
                coverage.redacted += 1;
            } else {
                coverage.absent += 1;
            }
        }
    }

    /// Those that belong beside the channels of the nodes so far, and sent nothing.
    fn add_absent_channels(&mut self, present: Channels) {
        let expected: BTreeSet<_> =
            self.dialects.iter().flat_map(|dialect| dialect.expects).collect();
        for &(channel, field, remedy) in expected {
            if present.contains(channel) {
                continue;
            }
            let is_in_transcript = field.has_text() && present.contains(Channel::Transcript);
            let filled_from = is_in_transcript.then_some(Channel::Transcript);
            self.add(Missing { filled_from, field, remedy }, None);
        }
    }
}

/// A child's span names it as its parent, and its own has not come.
fn lacks_its_span(node: &Node) -> bool {
    node.entity().fact_from(Channel::Spans).is_some_and(|span| span.hints().has(Hint::Implied))
}

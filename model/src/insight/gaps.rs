//! What is missing from a session, why, and what would bring it back: a query on the tree.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::fact::{
    Cause, Channel, Content, Dialect, EvalRun, Field, Hint, Key, Remedy, Switch, Time,
};
use crate::session::{Intake, Session, State};
use crate::tree::Node;

/// SDKs export every five seconds by default. What is younger than this may still be on its way.
const EXPORT_DELAY: Duration = Duration::from_secs(6);

static NEVER_ENDED: Remedy = Remedy::new(
    Cause::NeverEnded,
    "A span is sent only when it ends, and this parent span never came: the process was killed, or its last export was lost.",
    &[],
);

static LOST: Remedy = Remedy::new(
    Cause::NotExported,
    "The log events' numbers have holes: those exports were sent while nothing was listening. Start spanwatch before the agent.",
    &[],
);

#[derive(Clone, Debug, Default)]
pub struct Diagnosis {
    /// The open ones first.
    pub gaps: Vec<Gap>,
    pub coverage: BTreeMap<(Field, Channel), Coverage>,
    pub totals: Vec<super::channel_totals::ChannelTotals>,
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

type Tally = BTreeMap<(Option<Channel>, Field, &'static Remedy), (u64, Option<Key>)>;

impl Session {
    pub fn diagnose(&self, now: Time) -> Diagnosis {
        let settled = if self.state == State::Ended { Time::MAX } else { now - EXPORT_DELAY };
        let (mut tally, mut coverage) = (Tally::new(), BTreeMap::new());
        let mut dialects: BTreeSet<&'static Dialect> = BTreeSet::new();
        let mut count = |filled_from, field, remedy, node| {
            let (count, first) = tally.entry((filled_from, field, remedy)).or_default();
            (*count, *first) = (*count + 1, first.or(node));
        };
        for node in self
            .nodes()
            .filter(|node| node.end().is_some_and(|end| end <= settled) || node.is_pending_prompt())
        {
            dialects.extend(node.entity().facts().iter().map(|fact| fact.dialect()));
            if lacks_its_span(&node) {
                count(None, Field::Spans, &NEVER_ENDED, Some(node.key()));
            }
            for field in node.expected_fields() {
                cover(&node, field, &mut coverage);
                let source = node
                    .content(field)
                    .filter(|_| node.gap(field).is_none())
                    .map(|(channel, _)| channel);
                let elsewhere =
                    || node.entity().facts().iter().find_map(|fact| first_gap(fact.pieces(field)));
                if let Some(remedy) = node.gap(field).or_else(elsewhere) {
                    count(source, field, remedy, Some(node.key()));
                }
            }
        }
        let expected: BTreeSet<_> = dialects.iter().flat_map(|dialect| dialect.expects).collect();
        for &(_, field, remedy) in
            expected.into_iter().filter(|(channel, ..)| !self.channels.contains(*channel))
        {
            let has_text = field < Field::Usage && self.channels.contains(Channel::Transcript);
            count(has_text.then_some(Channel::Transcript), field, remedy, None);
        }
        for gap in &self.gaps {
            count(None, gap.field, gap.remedy, None);
        }
        if let lost @ 1.. = self.numbering.lost() {
            tally.insert((None, Field::Records, &LOST), (lost, None));
        }
        let gaps = tally.into_iter().map(|((filled_from, field, remedy), (count, node))| Gap {
            filled_from,
            count,
            node,
            ..self.explain(field, remedy)
        });
        Diagnosis { gaps: gaps.collect(), coverage, totals: self.totals_by_channel() }
    }

    /// One gap, with only the advice that applies to this session.
    pub fn explain(&self, field: Field, remedy: &'static Remedy) -> Gap {
        let fix: Vec<_> = remedy
            .fix
            .iter()
            .copied()
            .filter(|switch| !self.about.switches_on.contains(switch))
            .collect();
        let (cause, explanation) = match remedy.cause {
            Cause::Redacted if fix.is_empty() && !remedy.fix.is_empty() => (
                Cause::NotRecorded,
                "The switch for this is on, and still the producer sent nothing here.",
            ),
            cause => (cause, remedy.explanation),
        };
        Gap { field, cause, explanation, fix, filled_from: None, count: 1, node: None }
    }
}

impl Intake {
    /// What is missing from no session in particular.
    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        self.skipped_gaps().chain(self.eval_runs().into_iter().filter_map(|run| run.gap()))
    }

    /// The records that were skipped. Nobody knows whose they were.
    fn skipped_gaps(&self) -> impl Iterator<Item = Gap> {
        let unknown = self
            .skipped
            .iter()
            .filter(|((_, reason), skipped)| !skipped.damaged && reason.starts_with("unknown"));
        let kinds = [
            (
                self.damaged_records(),
                "These records are damaged or were refused; `skipped` says where.",
            ),
            (
                unknown.map(|(_, skipped)| skipped.count).sum(),
                "These records are of types that spanwatch does not know; `skipped` names them.",
            ),
        ];
        kinds.into_iter().filter(|(count, _)| *count > 0).map(|(count, explanation)| Gap {
            field: Field::Records,
            cause: Cause::Unreadable,
            explanation,
            fix: Vec::new(),
            filled_from: None,
            count,
            node: None,
        })
    }
}

impl EvalRun {
    /// What is missing from the run as a whole.
    pub fn gap(&self) -> Option<Gap> {
        let Remedy { cause, explanation, .. } = *self.state.remedy()?;
        Some(Gap {
            field: Field::Records,
            cause,
            explanation,
            fix: vec![],
            filled_from: None,
            count: 1,
            node: None,
        })
    }
}

impl Diagnosis {
    pub fn open_gaps(&self) -> impl Iterator<Item = &Gap> {
        self.gaps.iter().filter(|gap| gap.filled_from.is_none())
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

fn first_gap(pieces: &[Content]) -> Option<&'static Remedy> {
    pieces.iter().find_map(|piece| piece.gap())
}

/// A child's span names it as its parent, and its own has not come.
fn lacks_its_span(node: &Node) -> bool {
    let span = node.entity().facts().iter().find(|fact| fact.channel() == Channel::Spans);
    span.is_some_and(|span| span.hints().has(Hint::Implied))
}

fn cover(node: &Node, field: Field, coverage: &mut BTreeMap<(Field, Channel), Coverage>) {
    for fact in node.entity().facts().iter().filter(|fact| !fact.pieces(field).is_empty()) {
        let cell = coverage.entry((field, fact.channel())).or_default();
        let flawed = fact.pieces(field).iter().find(|piece| piece.gap().is_some());
        *match flawed {
            None => &mut cell.present,
            Some(_) if node.gap(field).is_none() => &mut cell.filled,
            Some(piece) if piece.is_truncated() => &mut cell.truncated,
            Some(piece) if piece.gap().is_some_and(|remedy| remedy.cause == Cause::Redacted) => {
                &mut cell.redacted
            }
            Some(_) => &mut cell.absent,
        } += 1;
        cell.node = cell.node.or(flawed.map(|_| node.key()));
    }
}

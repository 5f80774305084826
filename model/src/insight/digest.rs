//! What lists and reports say of a session, without its tree.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::fact::{Channels, Cost, Evaluation, Key, Kind, Ranked, Time};
use crate::session::{Session, State};
use crate::tree::{NodeRef, Status, Totals, Unpriced};

/// Every time zone's days begin on a quarter of an hour.
const QUARTER: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    /// Sorted, and never empty.
    pub keys: Vec<Key>,
    pub id: String,
    pub agent: Option<String>,
    /// The title that a source gave it.
    pub given_title: Ranked,
    fallback_title: Option<String>,
    pub cwd: Option<String>,
    /// The git branch that it was on last.
    pub branch: Option<String>,
    pub start: Option<Time>,
    pub last: Option<Time>,
    pub state: State,
    pub last_turn: Option<Status>,
    pub channels: Channels,
    pub totals: Totals,
    pub unpriced_models: Vec<Unpriced>,
    /// In order of time. They add up to `totals`.
    pub portions: Vec<Portion>,
    /// A digest that has one is never stored.
    #[serde(skip)]
    pub eval: Option<Arc<Evaluation>>,
}

/// What a session did with one model, on one branch, in one quarter of an hour.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Portion {
    /// The start of the quarter. None if the source has no times.
    pub at: Option<Time>,
    pub model: Option<String>,
    pub branch: Option<String>,
    pub totals: Totals,
}

/// A session that need not be in memory.
#[derive(Clone, Debug)]
pub struct Archived {
    pub digest: Digest,
    pub whereabouts: Arc<Whereabouts>,
}

/// What to read to have a session whole. Others that are tied to it come along.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Whereabouts {
    pub files: Vec<Arc<Path>>,
    /// What is observed of other addresses in those files is left out. They are sorted.
    pub addresses: Arc<[Key]>,
}

/// What to read to have all of those sessions whole.
impl<'a> FromIterator<&'a Whereabouts> for Whereabouts {
    fn from_iter<I: IntoIterator<Item = &'a Whereabouts>>(all: I) -> Whereabouts {
        let mut files = BTreeSet::new();
        let mut addresses = BTreeSet::new();
        for whereabouts in all {
            files.extend(whereabouts.files.iter().cloned());
            addresses.extend(whereabouts.addresses.iter().copied());
        }
        let addresses = addresses.into_iter().collect();
        Whereabouts { files: files.into_iter().collect(), addresses }
    }
}

struct Portions<'a> {
    session: &'a Session,
    totals: BTreeMap<Slot<'a>, Totals>,
}

/// What tells one portion from another.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Slot<'a> {
    quarter: Option<Time>,
    model: Option<&'a str>,
    branch: Option<&'a str>,
}

impl Session {
    pub fn digest(&self) -> Digest {
        Digest {
            keys: self.keys.iter().copied().collect(),
            id: self.id(),
            agent: self.about.agent.get().map(str::to_owned),
            given_title: self.about.title.clone(),
            fallback_title: self.title().map(str::to_owned),
            cwd: self.about.cwd.get().map(str::to_owned),
            branch: self.about.branch.get().map(str::to_owned),
            start: self.start(),
            last: self.last(),
            state: self.state,
            last_turn: self.last_turn(),
            channels: self.channels,
            totals: self.totals,
            unpriced_models: self.unpriced_models(),
            portions: portions(self),
            eval: self.about.eval.clone(),
        }
    }
}

impl Digest {
    pub fn key(&self) -> Key {
        self.keys[0]
    }

    /// As [`Session::has_failed`].
    pub fn has_failed(&self) -> bool {
        self.state.is_still() && self.last_turn == Some(Status::Failed)
    }

    /// As [`Session::title`].
    pub fn title(&self) -> Option<&str> {
        self.given_title.get().or(self.fallback_title.as_deref())
    }
}

/// Requests, calls and tokens are dated by their own starts, and the other counts by their turn's.
fn portions(session: &Session) -> Vec<Portion> {
    let mut portions = Portions { session, totals: BTreeMap::new() };
    for turn in &session.turns {
        for (node, spent) in turn.root().spenders() {
            *portions.of(node) += &spent;
        }
        let mut opening = turn.root();
        for node in turn.nodes().filter(|node| !node.is_copy()) {
            if node.kind() == Kind::Request {
                portions.of(node).llm_requests += u64::from(node.status() == Status::Completed);
                if opening.kind() != Kind::Request {
                    opening = node;
                }
            } else if node.kind() == Kind::Tool {
                let totals = portions.of(node);
                totals.tool_calls += 1;
                totals.failed_calls += u64::from(node.status() == Status::Failed);
            }
        }
        let Totals { user_prompts, llm_errors, subagents, human_prompts, .. } = *turn.totals();
        let rest =
            Totals { user_prompts, llm_errors, subagents, human_prompts, ..Totals::default() };
        if rest != Totals::default() {
            *portions.of(opening) += &rest;
        }
    }
    portions.raise_to_whole();

    let portion = |(slot, totals): (Slot<'_>, Totals)| Portion {
        at: slot.quarter,
        model: slot.model.map(str::to_owned),
        branch: slot.branch.map(str::to_owned),
        totals: Totals { counted: session.totals.counted, ..totals },
    };
    portions.totals.into_iter().map(portion).collect()
}

impl<'a> Portions<'a> {
    /// A call goes with the model that asked for it.
    fn of(&mut self, node: NodeRef<'a>) -> &mut Totals {
        let asker = if node.kind() == Kind::Tool { node.step() } else { node };
        self.at(node.start(), asker.get().entity().model())
    }

    fn at(&mut self, time: Time, model: Option<&'a str>) -> &mut Totals {
        let branch = self.session.about.branch_at(time);
        self.totals.entry(Slot { quarter: quarter_of(time), model, branch }).or_default()
    }

    /// A producer's own total can differ from what the nodes show. What no node has goes at the
    /// session's end, under no model. A cost for the very same tokens is shared out in proportion.
    fn raise_to_whole(&mut self) {
        let session = self.session;
        let whole = session.totals;
        let mut shown = Totals::default();
        for totals in self.totals.values() {
            shown += totals;
        }
        // A source without cache counts has them in its input, where the report has them apart.
        let shown_input = shown.tokens.input.unwrap_or(0);
        let mut excess = shown_input.saturating_sub(whole.tokens.input.unwrap_or(shown_input));
        for input in self.totals.values_mut().filter_map(|totals| totals.tokens.input.as_mut()) {
            let cached = excess.min(*input);
            *input -= cached;
            excess -= cached;
        }
        let mut rest = Totals {
            llm_requests: whole.llm_requests.saturating_sub(shown.llm_requests),
            ..Totals::default()
        };
        if whole.tokens != shown.tokens {
            let missing = |whole: Option<u64>, shown: Option<u64>| {
                Some(whole?.saturating_sub(shown.unwrap_or(0)))
            };
            rest.tokens = whole.tokens.zip(&shown.tokens, missing);
        }
        let shown_cost = shown.cost.unwrap_or_default();
        if let Some(cost) = whole.cost.filter(|_| whole.cost != shown.cost) {
            let is_for_the_rest = rest.tokens.total() > Some(0) && cost > shown_cost;
            if is_for_the_rest || shown_cost == Cost::default() {
                rest.cost = Some(cost.minus(shown_cost));
            } else {
                self.scale_costs(cost.usd() / shown_cost.usd());
            }
        }
        rest.uncounted = whole.uncounted.saturating_sub(shown.uncounted);
        rest.partial_sessions = whole.partial_sessions;
        rest.unpriced = whole.unpriced.saturating_sub(shown.unpriced);
        for totals in self.totals.values_mut() {
            totals.unpriced = totals.unpriced.min(whole.unpriced);
            totals.placeholders = totals.placeholders.min(whole.placeholders);
            totals.uncounted = totals.uncounted.min(whole.uncounted);
            totals.estimated = totals.estimated.min(whole.estimated);
        }

        let reported = session.reports.values().filter_map(|report| report.at).max();
        if rest != Totals::default() {
            let at = session.last().or(reported).or(session.heard).unwrap_or(Time::MIN);
            *self.at(at, None) += &rest;
        }
    }

    fn scale_costs(&mut self, factor: f64) {
        for totals in self.totals.values_mut() {
            totals.cost = totals.cost.and_then(|cost| Cost::from_usd(cost.usd() * factor));
        }
    }
}

/// What has no time stands at the very start of time, and so is in no quarter.
fn quarter_of(time: Time) -> Option<Time> {
    Time::from_nanos(time.nanos() - time.nanos() % QUARTER.as_nanos() as i64)
}

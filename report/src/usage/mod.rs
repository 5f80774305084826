//! Tokens and cost over a period, by day, project, model, agent, session or branch.

mod table;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::tz::TimeZone;
use spanwatch_model::insight::{Digest, Portion};
use spanwatch_model::{Totals, Unpriced};

pub use self::table::Names;
use crate::period::{Period, date_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    Day,
    Project,
    Model,
    Agent,
    Session,
    Branch,
}

/// A session, with the project that its folder belongs to.
pub struct Spender<'a> {
    pub session: &'a Digest,
    pub project: Option<String>,
}

pub struct Usage<'a> {
    pub grouping: Grouping,
    pub period: Period,
    /// Days are in order. Of anything else the dearest comes first.
    pub rows: Vec<Row<'a>>,
    pub totals: Totals,
    /// How many sessions did anything in the period.
    pub sessions: u64,
    pub unpriced_models: BTreeSet<&'a Unpriced>,
}

pub struct Row<'a> {
    /// None for what has no known day, project, model, agent or branch.
    pub key: Option<String>,
    pub totals: Totals,
    /// The sessions that have a part in it.
    pub spenders: Vec<&'a Spender<'a>>,
}

impl Grouping {
    pub const ALL: [Grouping; 6] = [
        Grouping::Day,
        Grouping::Project,
        Grouping::Model,
        Grouping::Agent,
        Grouping::Session,
        Grouping::Branch,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Grouping::Day => "day",
            Grouping::Project => "project",
            Grouping::Model => "model",
            Grouping::Agent => "agent",
            Grouping::Session => "session",
            Grouping::Branch => "branch",
        }
    }

    fn key(self, spender: &Spender<'_>, portion: &Portion, zone: &TimeZone) -> Option<String> {
        match self {
            Grouping::Day => portion.at.map(|at| date_of(at, zone).to_string()),
            Grouping::Project => spender.project.clone(),
            Grouping::Model => portion.model.clone(),
            Grouping::Agent => spender.session.agent.clone(),
            Grouping::Session => Some(spender.session.id.clone()),
            Grouping::Branch => portion.branch.clone(),
        }
    }
}

impl<'a> Usage<'a> {
    pub fn new(
        spenders: &'a [Spender<'a>],
        grouping: Grouping,
        period: Period,
        zone: &TimeZone,
    ) -> Usage<'a> {
        let mut usage = Usage {
            grouping,
            period,
            rows: Vec::new(),
            totals: Totals::default(),
            sessions: 0,
            unpriced_models: BTreeSet::new(),
        };
        let mut rows: BTreeMap<Option<String>, Row<'a>> = BTreeMap::new();
        for spender in spenders {
            let mut has_counted = false;
            for portion in spender.session.portions.iter().filter(|it| counts(it, period)) {
                has_counted = true;
                usage.add(spender, portion);
                let row = rows.entry(grouping.key(spender, portion, zone));
                row.or_insert_with_key(|key| Row::new(key.clone())).add(spender, portion);
            }
            usage.sessions += u64::from(has_counted);
        }
        usage.rows = rows.into_values().collect();
        if grouping != Grouping::Day {
            usage
                .rows
                .sort_by_key(|row| Reverse((row.totals.cost().value(), row.totals.tokens.total())));
        }
        usage
    }

    fn add(&mut self, spender: &'a Spender<'a>, portion: &Portion) {
        self.totals += &portion.totals;
        if portion.totals.unpriced > 0 {
            let lacks = spender.session.unpriced_models.iter();
            self.unpriced_models
                .extend(lacks.filter(|lack| Some(&lack.model) == portion.model.as_ref()));
        }
    }
}

impl<'a> Row<'a> {
    fn new(key: Option<String>) -> Row<'a> {
        Row { key, totals: Totals::default(), spenders: Vec::new() }
    }

    fn add(&mut self, spender: &'a Spender<'a>, portion: &Portion) {
        self.totals += &portion.totals;
        if !self.spenders.last().is_some_and(|&last| std::ptr::eq(last, spender)) {
            self.spenders.push(spender);
        }
    }
}

/// What has no time lies in no period but all time. A prompt that nothing answered used nothing.
fn counts(portion: &Portion, period: Period) -> bool {
    let is_within = portion.at.map_or(period == Period::default(), |at| period.contains(at));
    let mut unanswered = Totals::default();
    unanswered.user_prompts = portion.totals.user_prompts;
    unanswered.counted = portion.totals.counted;
    is_within && portion.totals != unanswered
}

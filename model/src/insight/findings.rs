//! A session's findings: each is a rule that holds at one node.

use std::time::Duration;

use super::place::Place;
use super::rules::{Hit, Rule, cache_miss};
use crate::fact::{Cost, Kind, Time, Tokens, Usage};
use crate::session::{Session, State};
use crate::tree::NodeRef;

const SILENCE: Duration = Duration::from_secs(5 * 60);
/// A cache miss is a finding of its own from this cost or, if it has no price, from this size.
const DEAR_USD: f64 = 2.0;
const DEAR_TOKENS: u64 = 300_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Finding {
    pub place: Place,
    pub rule: Rule,
}

impl Session {
    /// In the order of the tree. After them come the cache misses that were not dear, as one, and
    /// silence.
    pub fn findings(&self, now: Time) -> Vec<Finding> {
        let all = (0..self.turns.len())
            .flat_map(|turn| self.on_loan_for_findings(turn).all_findings_in(turn));
        let (cheap_misses, mut findings): (Vec<Finding>, _) = all.partition(is_cheap_miss);
        findings.extend(added_up(&cheap_misses));
        findings.extend(self.silence(now));
        findings
    }

    /// The same session, with the turns that one turn's findings are worked out from
    /// [on loan](crate::Turn::on_loan): that turn, and the one before it.
    pub fn on_loan_for_findings(&self, number: usize) -> Session {
        let mut session = self.clone();
        for position in number.saturating_sub(1)..=number {
            if self.turns[position].is_on_shelf() {
                session.turns.set(position, self.turns[position].on_loan());
            }
        }
        session
    }

    /// Those of the turn at this position that deserve a mark in the tree. Only the first call for
    /// a turn takes time.
    pub fn findings_in(&self, number: usize) -> Vec<Finding> {
        let mut findings = self.all_findings_in(number);
        findings.retain(|finding| !is_cheap_miss(finding));
        findings
    }

    /// Those of [`Session::findings_in`] that are at one node.
    pub fn findings_at(&self, place: Place) -> Vec<Finding> {
        // A root has none, and its turn may be on the shelf.
        if place.node == 0 {
            return Vec::new();
        }
        let examined = self.turns[place.turn].examined();
        let mut hits = Vec::new();
        if examined.first_request == Some(place.node) {
            hits.extend(self.cache_miss_at_start_of(place.turn));
        }
        hits.extend(examined.hits_at(place.node));
        let findings = hits.iter().map(|hit| self.finding(place.turn, hit));
        findings.filter(|finding| !is_cheap_miss(finding)).collect()
    }

    fn all_findings_in(&self, number: usize) -> Vec<Finding> {
        let Some(turn) = self.turns.get(number) else { return Vec::new() };
        let opening_miss = self.cache_miss_at_start_of(number);
        let hits = opening_miss.iter().chain(&turn.examined().hits);
        let mut findings: Vec<Finding> = hits.map(|hit| self.finding(number, hit)).collect();
        findings.sort_by_key(|finding| finding.place.node);
        findings
    }

    fn finding(&self, turn: usize, hit: &Hit) -> Finding {
        let node = self.turns[turn].node(hit.node);
        let mut rule = hit.rule;
        if let Rule::CacheMiss { tokens, extra, .. } = &mut rule {
            *extra = self.price_of_miss(node, *tokens);
        }
        Finding { place: Place::of(turn, node), rule }
    }

    /// A session that is at work, waits for nobody, and has not been heard from.
    pub fn silence(&self, now: Time) -> Option<Finding> {
        // Either can be yet to come: in a rewound session, or by a clock that is ahead.
        let signs = [self.heard, self.last()].into_iter().flatten();
        let since = now.since(signs.filter(|&sign| sign <= now).max()?);
        if self.state != State::Working || since < SILENCE {
            return None;
        }
        let (number, turn) =
            self.turns.iter().enumerate().rfind(|(_, turn)| turn.has_open_nodes())?;
        let open =
            turn.open_nodes().filter(|node| !matches!(node.kind(), Kind::Execution | Kind::Wait));
        let newest = open.max_by_key(|node| node.start())?;
        Some(Finding { place: Place::of(number, newest), rule: Rule::Silent { since } })
    }

    /// Compares a turn's first request with the last one of the turns before it.
    fn cache_miss_at_start_of(&self, number: usize) -> Option<Hit> {
        let turn = &self.turns[number];
        let request = turn.node(turn.examined().first_request?);
        let mut earlier = (0..number).rev().map(|earlier| &self.turns[earlier]);
        let before =
            earlier.find(|turn| !turn.has_only_legs() && turn.examined().has_conversation)?;
        cache_miss(before.node(before.examined().last_request?), request)
    }

    /// The list price of a request, less what it would have been with `missed` more tokens read
    /// from the cache.
    fn price_of_miss(&self, request: NodeRef<'_>, missed: u64) -> Option<Cost> {
        let paid = request.usage()?;
        let unwritten = paid.tokens.cache_write.unwrap_or(0).min(missed);
        let tokens = Tokens {
            input: paid.tokens.input.map(|input| input.saturating_sub(missed - unwritten)),
            cache_write: paid.tokens.cache_write.map(|written| written - unwritten),
            cache_read: Some(paid.tokens.cache_read.unwrap_or(0).saturating_add(missed)),
            ..paid.tokens
        };
        let price = |usage| self.prices.cost(request.entity(), request.start(), usage);
        Some(price(paid)?.minus(price(Usage { tokens, ..paid })?))
    }
}

fn is_cheap_miss(finding: &Finding) -> bool {
    match finding.rule {
        Rule::CacheMiss { extra: Some(extra), .. } => extra.usd() < DEAR_USD,
        Rule::CacheMiss { tokens, .. } => tokens < DEAR_TOKENS,
        _ => false,
    }
}

/// One finding for all these cache misses. Their cost is unknown if that of any is.
fn added_up(misses: &[Finding]) -> Option<Finding> {
    let (first, others) = misses.split_first()?;
    if others.is_empty() {
        return Some(*first);
    }
    let mut largest = (0, first.place);
    let mut all_tokens: u64 = 0;
    let mut all_extra = Some(Cost::default());
    for miss in misses {
        let Rule::CacheMiss { tokens, extra, .. } = miss.rule else { continue };
        largest = largest.max((tokens, miss.place));
        all_tokens = all_tokens.saturating_add(tokens);
        all_extra = all_extra.and(extra).and(Cost::sum(all_extra, extra));
    }
    let count = misses.len() as u64;
    let rule = Rule::CacheMisses { count, tokens: all_tokens, extra: all_extra };
    Some(Finding { place: largest.1, rule })
}

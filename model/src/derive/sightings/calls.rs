//! Sorts the sightings of one id into calls.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::requests::{Requests, libraries_differ, overlap};
use super::sighting::{Seen, Sighting};
use crate::derive::tolerance::JITTER;
use crate::fact::{Entity, Field};

/// How many of the latest calls with an id are tried as the one that a sighting is of.
const CALLS_TRIED: usize = 32;
/// How many of a call's sightings a new one is compared with. Later ones only repeat them.
const SIGHTINGS_COMPARED: usize = 32;

#[derive(Default)]
pub(super) struct Call<'a> {
    /// Beginning with the one that opened it.
    sightings: SmallVec<[Sighting<'a>; 4]>,
}

/// How well a sighting fits a call. Each field outweighs all those after it.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    same_name: bool,
    same_input: bool,
    same_asker: bool,
    /// Only for a history, which repeats results that are known already.
    same_output: bool,
    /// The call still lacks what this sighting brings.
    is_open: bool,
}

/// The sightings must be in order of time.
pub(super) fn tell_apart<'a>(sightings: &[Sighting<'a>], requests: &Requests<'_>) -> Vec<Call<'a>> {
    // An approval that names its call goes last, so that the call has been placed by then.
    let (approvals, others): (Vec<&Sighting<'a>>, Vec<_>) = sightings
        .iter()
        .partition(|sighting| sighting.seen == Seen::AsApproval && sighting.parent.is_some());

    let mut calls: Vec<Call<'a>> = Vec::new();
    let mut call_by_position: FxHashMap<usize, usize> = FxHashMap::default();
    for sighting in others.into_iter().chain(approvals) {
        let named = sighting.parent.and_then(|parent| call_by_position.get(&parent).copied());
        let number = match named.or_else(|| best_fit(sighting, &calls, requests)) {
            Some(number) => number,
            None => {
                calls.push(Call::default());
                calls.len() - 1
            }
        };
        calls[number].sightings.push(*sighting);
        call_by_position.insert(sighting.position, number);
    }
    calls
}

/// Of calls that fit equally well, the latest.
fn best_fit(new: &Sighting<'_>, calls: &[Call<'_>], requests: &Requests<'_>) -> Option<usize> {
    let latest = calls.len().saturating_sub(CALLS_TRIED)..calls.len();
    let possible = latest.filter(|&number| calls[number].admits(new, requests));
    possible.max_by_key(|&number| (calls[number].fit(new), number))
}

impl<'a> Call<'a> {
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.sightings.iter().map(|sighting| sighting.position)
    }

    pub fn opener(&self) -> &Entity {
        self.sightings[0].entity
    }

    fn compared(&self) -> impl Iterator<Item = &Sighting<'a>> {
        self.sightings.iter().take(SIGHTINGS_COMPARED)
    }

    /// Whether nothing that is known of this call contradicts the sighting.
    fn admits(&self, new: &Sighting<'_>, requests: &Requests<'_>) -> bool {
        match new.seen {
            Seen::InReply => self.admits_reply(new, requests),
            Seen::AsSpan => self.admits_span(new),
            Seen::AsNewResult | Seen::InHistory => self.admits_input(new),
            Seen::AsApproval => true,
        }
    }

    /// A reply asks for a new call, unless it is a second report of the reply that asked for this.
    fn admits_reply(&self, reply: &Sighting<'_>, requests: &Requests<'_>) -> bool {
        let was_opened_by_a_reply = self.sightings[0].seen == Seen::InReply;
        self.compared().all(|old| {
            if old.seen == Seen::InReply {
                old.asker.zip(reply.asker).is_some_and(|(a, b)| requests.are_one(a, b))
            } else {
                was_opened_by_a_reply || is_early_span_of(old, reply)
            }
        })
    }

    /// A call that has ended can run again, as after an approval, but not for another request.
    fn admits_span(&self, span: &Sighting<'_>) -> bool {
        let is_asked_anew =
            span.asker.is_some() && self.compared().all(|old| old.asker != span.asker);
        for old in self.compared().filter(|old| old.has_ended()) {
            let contradicts = match old.seen {
                Seen::AsSpan => {
                    let is_same_run = libraries_differ(old.entity, span.entity)
                        && overlap(old.entity, span.entity);
                    !is_same_run && (is_asked_anew || asks_for_something_else(old, span))
                }
                Seen::AsNewResult | Seen::InHistory => is_asked_anew && old.at + JITTER < span.at,
                Seen::InReply | Seen::AsApproval => false,
            };
            if contradicts {
                return false;
            }
        }
        true
    }

    /// Histories spell one call in several ways, so one difference in content proves nothing.
    fn admits_input(&self, new: &Sighting<'_>) -> bool {
        let contradicts = |old: &Sighting<'_>| {
            old.differs_in_name(new)
                || (old.differs_in(Field::Input, new) && old.differs_in(Field::Output, new))
        };
        !self.compared().any(|old| old.is_in_an_input() && contradicts(old))
    }

    fn fit(&self, new: &Sighting<'_>) -> Fit {
        let mut fit = Fit { is_open: true, ..Fit::default() };
        for old in self.compared() {
            fit.same_name |= old.has_name_of(new);
            fit.same_input |= old.agrees_in(Field::Input, new);
            fit.same_asker |= matches!(old.seen, Seen::InReply | Seen::AsSpan)
                && new.asker.is_some()
                && old.asker == new.asker;
            fit.same_output |= new.seen == Seen::InHistory && old.agrees_in(Field::Output, new);

            // A call has one span and is a new result once. For a history or an approval, any end
            // closes it.
            let is_rival =
                old.seen == new.seen || matches!(new.seen, Seen::InHistory | Seen::AsApproval);
            if is_rival && old.seen != Seen::AsApproval && old.has_ended() {
                fit.is_open = false;
            }
        }
        fit
    }
}

/// Two clocks can disagree by a little, which puts a call's span before the reply that asks for it.
fn is_early_span_of(span: &Sighting<'_>, reply: &Sighting<'_>) -> bool {
    span.seen == Seen::AsSpan
        && span.asker.is_none()
        && span.at + JITTER >= reply.at
        && !asks_for_something_else(span, reply)
}

fn asks_for_something_else(a: &Sighting<'_>, b: &Sighting<'_>) -> bool {
    a.differs_in_name(b) || a.differs_in(Field::Input, b)
}

//! Joins the traces in which two instrumentations report one request.
//!
//! Two reports are partners if they have the same mark, come from different libraries and overlap in
//! time. One library's reports are never partners: they are two users who asked the same thing.

use std::collections::BTreeMap;

use crate::derive::PAIRING_WINDOW;
use crate::fact::{Key, Time, Twin};

/// How many of the reports that began at about the same time are considered.
const CANDIDATES: usize = 64;

#[derive(Default)]
pub(super) struct Twins {
    reports: BTreeMap<Position, Report>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    mark: Key,
    start: Time,
    library: Key,
}

struct Report {
    session: Key,
    end: Time,
    /// The library of its latest partner. It has one in each.
    paired_with: Option<Key>,
}

impl Twins {
    pub fn retain(&mut self, is_kept: impl Fn(Key) -> bool) {
        self.reports.retain(|_, report| is_kept(report.session));
    }

    /// Remembers a report, and returns the session of its partner if that has come.
    pub fn add_and_pair(&mut self, session: Key, new: Twin) -> Option<Key> {
        let Twin { mark, library, start, end } = new;
        let position = Position { mark, start, library };
        if self.reports.contains_key(&position) {
            return None;
        }
        let first = Position { mark, start: start - PAIRING_WINDOW, library: Key::MIN };
        let last = Position { mark, start: start + PAIRING_WINDOW, library: Key::MAX };
        let near = self.reports.range_mut(first..=last).take(CANDIDATES);
        let possible = near.filter(|(other, report)| {
            let overlaps = other.start <= end && start <= report.end;
            overlaps && other.library != library && report.paired_with != Some(library)
        });
        let nearest = possible
            .min_by_key(|(other, report)| other.start.distance(start) + report.end.distance(end));

        let mut own = Report { session, end, paired_with: None };
        let mut partner = None;
        if let Some((other, report)) = nearest {
            report.paired_with = Some(library);
            own.paired_with = Some(other.library);
            partner = Some(report.session);
        }
        self.reports.insert(position, own);
        partner
    }
}

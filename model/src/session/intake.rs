//! A snapshot: the sessions, and how their data is arriving.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::view::Session;
use crate::fact::{EvalRun, Key, Time};

const NOTICES_KEPT: usize = 50;
/// Requests closer together than this are one export that was split into batches.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);

/// Everything that a frame or a report is made from.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// In the order in which they were first seen.
    pub sessions: imbl::Vector<Arc<Session>>,
    pub intake: Arc<Intake>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Intake {
    pub listening: Vec<String>,
    pub forwarding: Option<Forwarding>,
    pub watched: Vec<Watched>,
    /// None where nothing arrives that would have to be kept.
    pub keeping: Option<Keeping>,
    /// Files that are being followed.
    pub files: usize,
    /// When one of them last changed.
    pub last_file_news: Option<Time>,
    pub signals: BTreeMap<Signal, SignalCount>,
    /// By source and reason.
    pub skipped: BTreeMap<(String, String), Skipped>,
    /// The latest few, oldest first.
    pub notices: Vec<Notice>,
    /// Bytes read and bytes in all, while history is loading.
    pub loading: Option<(u64, u64)>,
    /// Saved eval runs. Their attempts are sessions only once they are loaded.
    pub listings: Listings,
    /// The results folder whose first listing is being made.
    pub being_listed: Option<String>,
}

/// The runs of each results folder, by its path.
pub type Listings = BTreeMap<String, Arc<[EvalRun]>>;

/// Requests that are passed on to another collector.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Forwarding {
    pub to: String,
    pub sent: u64,
    pub waiting: u64,
    /// Attempts that failed and were made again.
    pub retries: u64,
    /// Turned down for good by the other side.
    pub refused: u64,
    /// Given up on, left out of a full queue, or still waiting at exit.
    pub dropped: u64,
    /// Spans, log records and data points that the other side left out of requests that count as
    /// sent.
    pub rejected_records: u64,
}

/// Where the journal is, and for how long it keeps what arrives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keeping {
    /// None if nothing outlives the process.
    pub folder: Option<String>,
    pub days: u64,
}

/// A folder or file in which sessions are looked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Watched {
    pub path: String,
    pub exists: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signal {
    Traces,
    Logs,
    Metrics,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SignalCount {
    pub requests: u64,
    pub records: u64,
    pub last: Time,
    /// The shortest gap between two requests, which is the exporter's interval or a multiple of it.
    pub interval: Option<Duration>,
}

/// Records of one source that were passed over for one reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    pub count: u64,
    /// The byte at which the first one starts.
    pub first_at: Option<u64>,
    /// False for records that are sound, but of a type that no reader knows.
    pub damaged: bool,
}

/// Something that the user should know, such as a taken port or a refused request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub at: Time,
    pub text: String,
    pub count: u64,
}

impl Snapshot {
    pub fn is_same_as(&self, other: &Snapshot) -> bool {
        let same_sessions =
            self.sessions.iter().zip(&other.sessions).all(|(a, b)| Arc::ptr_eq(a, b));
        same_sessions && self.sessions.len() == other.sessions.len() && self.intake == other.intake
    }

    pub fn session(&self, key: Key) -> Option<&Arc<Session>> {
        self.sessions.iter().find(|session| session.keys.contains(&key))
    }
}

impl Intake {
    /// A notice that is repeated moves to the end, and is counted.
    pub fn notify(&mut self, text: String, at: Time) {
        let mut count = 1;
        if let Some(index) = self.notices.iter().position(|notice| notice.text == text) {
            count += self.notices.remove(index).count;
        }
        self.notices.push(Notice { at, text, count });
        self.notices.drain(..self.notices.len().saturating_sub(NOTICES_KEPT));
    }

    pub fn skip(&mut self, source: String, reason: String, skipped: Skipped) {
        let entry = self.skipped.entry((source, reason)).or_insert(Skipped { count: 0, ..skipped });
        entry.count += skipped.count;
        if let Some(at) = skipped.first_at
            && entry.first_at.is_none_or(|first| at < first)
        {
            entry.first_at = Some(at);
        }
    }

    pub fn count(&mut self, signal: Signal, records: u64, at: Time) {
        let first = SignalCount { requests: 0, records: 0, last: at, interval: None };
        let count = self.signals.entry(signal).or_insert(first);
        let gap = at.since(count.last);
        if gap >= SHORTEST_INTERVAL && count.interval.is_none_or(|shortest| gap < shortest) {
            count.interval = Some(gap);
        }
        count.requests += 1;
        count.records += records;
        count.last = at;
    }

    pub fn damaged_records(&self) -> u64 {
        self.skipped.values().filter(|skipped| skipped.damaged).map(|skipped| skipped.count).sum()
    }

    /// Every run, newest first. Frameworks save each experiment apart, so parts that began together
    /// are one run.
    pub fn eval_runs(&self) -> Vec<EvalRun> {
        let mut parts: Vec<&EvalRun> =
            self.listings.values().flat_map(|runs| runs.iter()).collect();
        parts.retain(|part| !part.is_sibling);
        parts.sort_by_key(|part| (Reverse(part.started), &part.name));
        let together = |a: &&EvalRun, b: &&EvalRun| {
            a.started == b.started && (a.started.is_some() || a.name == b.name)
        };
        parts.chunk_by(together).map(EvalRun::of_parts).collect()
    }
}

impl Signal {
    pub fn name(self) -> &'static str {
        match self {
            Signal::Traces => "traces",
            Signal::Logs => "logs",
            Signal::Metrics => "metrics",
        }
    }
}

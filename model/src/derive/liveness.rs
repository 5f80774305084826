//! Whether a session's processes live at one moment, and when they showed a dialog.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use compact_str::CompactString;

use crate::fact::{Activity, Dialect, Key, Presence, Time};

/// With no word from its process, a session counts as over after this much silence.
const SILENCE: Duration = Duration::from_secs(30 * 60);
/// A turn's last lines reach the disk after the status has changed, and its last spans up to an
/// export later.
const STRAGGLERS: Duration = Duration::from_millis(1500);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Liveness {
    /// Whatever was last heard of before this will never finish.
    pub stopped: Option<Time>,
    /// Turns that began before this are over, though their background work may go on.
    pub idle: Option<Time>,
    /// In order of time.
    pub dialogs: Vec<Dialog>,
    /// What a living process is doing now.
    pub activity: Option<Activity>,
    pub ended: bool,
}

/// A stretch in which the status said "waiting". It does not name the call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Dialog {
    pub key: Key,
    pub start: Time,
    /// None while it is open, and when its process died.
    pub end: Option<Time>,
    pub question: bool,
    pub tool: CompactString,
    pub dialect: &'static Dialect,
}

impl Liveness {
    /// `heard` is the latest sign of life: an event's time, or its arrival. `over` is when a
    /// finished source ends.
    pub fn of(
        presences: &BTreeSet<Presence>,
        heard: Option<Time>,
        over: Option<Time>,
        now: Time,
    ) -> Liveness {
        let dialogs = dialogs_in(presences);
        let mut latest: BTreeMap<Key, &Presence> = BTreeMap::new();
        for presence in presences {
            latest.insert(presence.process, presence);
        }
        let last_status = latest.values().map(|presence| presence.at).max();
        let is_silent = heard.max(last_status).is_none_or(|heard| now.since(heard) > SILENCE);

        let mut living: Vec<&Presence> = latest.into_values().collect();
        living.retain(|presence| {
            presence.activity != Activity::Gone && (presence.watched || !is_silent)
        });
        if let Some(newest) = living.iter().max_by_key(|presence| presence.at) {
            let is_settled = newest.activity == Activity::Idle && now.since(newest.at) > STRAGGLERS;
            return Liveness {
                // What came before every living process started belonged to one that has gone.
                stopped: living.iter().map(|presence| presence.started).min().flatten(),
                idle: is_settled.then_some(newest.at),
                activity: Some(newest.activity.clone()),
                ended: false,
                dialogs,
            };
        }

        let gone = last_status.max(over).map(|at| at + STRAGGLERS);
        // Events after the last known process died come from one that writes no status.
        let ended = is_silent || gone.is_some_and(|gone| heard.is_none_or(|heard| heard <= gone));
        let stopped = if ended { Some(Time::MAX) } else { gone };
        Liveness { stopped, idle: None, activity: None, ended, dialogs }
    }

    /// The dialog that is open now, or was open when its process died.
    pub fn open_dialog(&self) -> Option<&Dialog> {
        self.dialogs.last().filter(|dialog| dialog.end.is_none())
    }

    /// Those that opened between two times.
    pub fn dialogs_within(&self, start: Time, end: Time) -> &[Dialog] {
        let from = &self.dialogs[self.dialogs.partition_point(|dialog| dialog.start < start)..];
        &from[..from.partition_point(|dialog| dialog.start <= end)]
    }
}

/// A dialog lasts until its process's next status. Presences are sorted by process, then by time.
fn dialogs_in(presences: &BTreeSet<Presence>) -> Vec<Dialog> {
    let mut dialogs = Vec::new();
    let mut presences = presences.iter().peekable();
    while let Some(presence) = presences.next() {
        let Activity::Waiting { question, tool } = &presence.activity else { continue };
        let next = presences
            .peek()
            .filter(|next| next.process == presence.process && next.activity != Activity::Gone);
        dialogs.push(Dialog {
            key: presence.process.and(presence.at.nanos().to_le_bytes()),
            start: presence.at,
            end: next.map(|next| next.at),
            question: *question,
            tool: tool.clone(),
            dialect: presence.dialect,
        });
    }
    dialogs.sort_by_key(|dialog| dialog.start);
    dialogs
}

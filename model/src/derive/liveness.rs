//! Whether a session's processes live at one moment, and when they showed a dialog.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use compact_str::CompactString;

use crate::fact::{Activity, Dialect, Key, Presence, Time, WaitReason};

/// With no word from its process, a session counts as over after this much silence.
const SILENCE: Duration = Duration::from_secs(30 * 60);
/// The same while a call is open, since a build writes nothing until it ends.
const SILENCE_IN_A_CALL: Duration = Duration::from_secs(6 * 3600);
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
    /// From when the status has been seen, so that no later dialog was missed.
    pub watched_since: Option<Time>,
    pub ended: bool,
}

/// A stretch in which the status said "waiting". It does not name the call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Dialog {
    pub key: Key,
    pub start: Time,
    /// None while it is open, and when its process died.
    pub end: Option<Time>,
    pub reason: WaitReason,
    pub tool: CompactString,
    pub dialect: &'static Dialect,
}

impl Dialog {
    pub fn is_about_a_call(&self) -> bool {
        self.reason != WaitReason::Dialog
    }
}

impl Liveness {
    /// `heard` is the latest sign of life: an event's time, or its arrival. `over` is when a
    /// finished source ends.
    pub fn of(
        presences: &BTreeSet<Presence>,
        heard: Option<Time>,
        over: Option<Time>,
        now: Time,
        is_in_a_call: impl FnOnce() -> bool,
    ) -> Liveness {
        let tells_of_dialogs = |presence: &&Presence| {
            matches!(presence.activity, Activity::Busy | Activity::Waiting { .. })
        };
        let watched_since = presences.iter().filter(tells_of_dialogs).map(|busy| busy.at).min();
        let dialogs = dialogs_in(presences);
        let mut latest: BTreeMap<Key, &Presence> = BTreeMap::new();
        for presence in presences {
            latest.insert(presence.process, presence);
        }
        let last_status = latest.values().map(|presence| presence.at).max();
        let is_silent = is_silent(heard.max(last_status), now, is_in_a_call);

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
                watched_since,
                ended: false,
                dialogs,
            };
        }

        let gone = last_status.max(over).map(|at| at + STRAGGLERS);
        // Events after the last known process died come from one that writes no status.
        let ended = is_silent || gone.is_some_and(|gone| heard.is_none_or(|heard| heard <= gone));
        let stopped = if ended { Some(Time::MAX) } else { gone };
        Liveness { stopped, idle: None, activity: None, watched_since, ended, dialogs }
    }

    /// The prompt that is open now, or was open when its process died.
    pub fn open_dialog(&self) -> Option<&Dialog> {
        self.dialogs.last().filter(|dialog| dialog.end.is_none() && dialog.is_about_a_call())
    }

    /// Those that opened between two times.
    pub fn dialogs_within(&self, start: Time, end: Time) -> &[Dialog] {
        let from = &self.dialogs[self.dialogs.partition_point(|dialog| dialog.start < start)..];
        &from[..from.partition_point(|dialog| dialog.start <= end)]
    }
}

/// `is_in_a_call` is asked only if that makes the difference.
fn is_silent(heard: Option<Time>, now: Time, is_in_a_call: impl FnOnce() -> bool) -> bool {
    let Some(heard) = heard else { return true };
    let silence = now.since(heard);
    silence > SILENCE_IN_A_CALL || (silence > SILENCE && !is_in_a_call())
}

/// A dialog lasts until its process's next status. Presences are sorted by process, then by time.
fn dialogs_in(presences: &BTreeSet<Presence>) -> Vec<Dialog> {
    let mut dialogs = Vec::new();
    let mut presences = presences.iter().peekable();
    while let Some(presence) = presences.next() {
        let (reason, tool) = match &presence.activity {
            Activity::Waiting { question: true, tool } => (WaitReason::Question, tool.clone()),
            Activity::Waiting { question: false, tool } => (WaitReason::Permission, tool.clone()),
            Activity::Dialog => (WaitReason::Dialog, CompactString::default()),
            _ => continue,
        };
        let next = presences
            .peek()
            .filter(|next| next.process == presence.process && next.activity != Activity::Gone);
        dialogs.push(Dialog {
            key: presence.process.and(presence.at.nanos().to_le_bytes()),
            start: presence.at,
            end: next.map(|next| next.at),
            reason,
            tool,
            dialect: presence.dialect,
        });
    }
    dialogs.sort_by_key(|dialog| dialog.start);
    dialogs
}

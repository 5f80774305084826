//! Whether a session's processes live at one moment, and when they showed a dialog.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use super::statuses::{Dialog, Statuses};
use crate::fact::{Activity, Key, Presence, Time};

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
    /// When the status was seen, so that no dialog was missed. In order, and apart.
    pub watched: Vec<Range<Time>>,
    pub ended: bool,
}

impl Liveness {
    /// `heard` is the latest sign of life: an event's time, or its arrival. `over` is when a
    /// finished source ends.
    pub fn of(
        statuses: &Statuses,
        heard: Option<Time>,
        over: Option<Time>,
        now: Time,
        is_in_a_call: impl FnOnce() -> bool,
    ) -> Liveness {
        let watched = statuses.watched();
        let mut latest: BTreeMap<Key, &Presence> = BTreeMap::new();
        for presence in &statuses.seen {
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
            // What came before every living process started belonged to one that has gone.
            let stopped = living.iter().map(|presence| presence.started).min().flatten();
            return Liveness {
                stopped,
                idle: is_settled.then_some(newest.at),
                activity: Some(newest.activity.clone()),
                watched,
                ended: false,
                dialogs: statuses.dialogs(stopped),
            };
        }

        let gone = last_status.max(over).map(|at| at + STRAGGLERS);
        // Events after the last known process died come from one that writes no status.
        let ended = is_silent || gone.is_some_and(|gone| heard.is_none_or(|heard| heard <= gone));
        let stopped = if ended { Some(Time::MAX) } else { gone };
        let dialogs = statuses.dialogs(stopped);
        Liveness { stopped, idle: None, activity: None, watched, ended, dialogs }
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

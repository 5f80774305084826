//! Whether a session's process lives, and what it says that it is doing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use compact_str::CompactString;

use crate::{Dialect, Key, Time};

/// With no word from its process, a session counts as over after this much silence.
const SILENCE: Duration = Duration::from_secs(30 * 60);
/// A turn's last lines reach the disk after the status has changed, and its last spans up to an
/// export later.
const STRAGGLERS: Duration = Duration::from_millis(1500);

/// One version of an agent's status.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Presence {
    pub process: Key,
    pub at: Time,
    pub activity: Activity,
    pub started: Option<Time>,
    /// False when the process cannot be looked up, as from outside its container. Silence then ends
    /// the session.
    pub watched: bool,
    pub dialect: &'static Dialect,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    Idle,
    Busy,
    /// A dialog is open. `tool` is empty unless the status names it.
    Waiting {
        question: bool,
        tool: CompactString,
    },
    Gone,
}

/// What derivation needs to know about a session's processes at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Liveness {
    /// Whatever was last heard of before this will never finish.
    pub stopped: Option<Time>,
    /// Turns that began before this are over, though their background work may go on.
    pub idle: Option<Time>,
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
        let mut dialogs: Vec<Dialog> = Vec::new();
        let mut latest: BTreeMap<Key, &Presence> = BTreeMap::new();
        for presence in presences {
            let before = latest.insert(presence.process, presence);
            let was_waiting =
                before.is_some_and(|before| matches!(before.activity, Activity::Waiting { .. }));
            if let Some(dialog) =
                dialogs.last_mut().filter(|_| was_waiting && presence.activity != Activity::Gone)
            {
                dialog.end = Some(presence.at);
            }
            if let Activity::Waiting { question, tool } = &presence.activity {
                let key = presence.process.and(presence.at.nanos().to_le_bytes());
                let (start, dialect) = (presence.at, presence.dialect);
                dialogs.push(Dialog {
                    key,
                    start,
                    end: None,
                    question: *question,
                    tool: tool.clone(),
                    dialect,
                });
            }
        }
        dialogs.sort_by_key(|dialog| dialog.start);

        let last_status = latest.values().map(|presence| presence.at).max();
        let silent = heard.max(last_status).is_none_or(|heard| now.since(heard) > SILENCE);
        let living: Vec<_> = latest
            .values()
            .filter(|p| p.activity != Activity::Gone && (p.watched || !silent))
            .collect();
        if let Some(newest) = living.iter().max_by_key(|presence| presence.at) {
            let settled = newest.activity == Activity::Idle && now.since(newest.at) > STRAGGLERS;
            return Liveness {
                stopped: living.iter().map(|presence| presence.started).min().flatten(),
                idle: settled.then_some(newest.at),
                activity: Some(newest.activity.clone()),
                ended: false,
                dialogs,
            };
        }
        let gone = last_status.max(over).map(|at| at + STRAGGLERS);
        // Events after the last known process died come from one that writes no status.
        let ended = silent || gone.is_some_and(|gone| heard.is_none_or(|heard| heard <= gone));
        Liveness {
            stopped: if ended { Some(Time::MAX) } else { gone },
            idle: None,
            activity: None,
            ended,
            dialogs,
        }
    }

    /// The dialog that is open now, or was open when its process died.
    pub fn open_dialog(&self) -> Option<&Dialog> {
        self.dialogs.last().filter(|dialog| dialog.end.is_none())
    }
}

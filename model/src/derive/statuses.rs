//! What a session's statuses showed over time, whether they were seen here or come from the journal.

use std::collections::BTreeSet;
use std::ops::Range;

use compact_str::CompactString;

use crate::fact::{Activity, Dialect, Key, PastStatus, Presence, Role, Time, WaitReason};

/// Both are sorted by process, then by time. One status can be in both.
#[derive(Default)]
pub(crate) struct Statuses {
    pub seen: BTreeSet<Presence>,
    pub past: BTreeSet<PastStatus>,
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
    /// That of the node that shows it.
    pub fn wait_key(&self) -> Key {
        self.key.as_role(Role::Wait)
    }

    /// An open one. None if the status shows no dialog.
    fn new(
        process: Key,
        start: Time,
        activity: &Activity,
        dialect: &'static Dialect,
    ) -> Option<Dialog> {
        let (reason, tool) = match activity {
            Activity::Waiting { question: true, tool } => (WaitReason::Question, tool.clone()),
            Activity::Waiting { question: false, tool } => (WaitReason::Permission, tool.clone()),
            Activity::Dialog => (WaitReason::Dialog, CompactString::default()),
            _ => return None,
        };
        let key = process.and(start.nanos().to_le_bytes());
        Some(Dialog { key, start, end: None, reason, tool, dialect })
    }

    pub fn is_about_a_call(&self) -> bool {
        self.reason != WaitReason::Dialog
    }
}

impl Statuses {
    /// In order of time. What is open before `stopped` is known never to close.
    pub(super) fn dialogs(&self, stopped: Option<Time>) -> Vec<Dialog> {
        let mut dialogs = self.seen_dialogs();
        for status in &self.past {
            let PastStatus { process, start, activity, dialect, .. } = status;
            let Some(mut dialog) = Dialog::new(*process, *start, activity, dialect) else {
                continue;
            };
            if !status.was_last {
                dialog.end = Some(status.end);
            } else if stopped < Some(status.start) {
                // Another process lives, and would seem to be waiting.
                continue;
            }
            dialogs.push(dialog);
        }
        // The sort is stable, so of two reports of one dialog, the one that was seen here stays.
        dialogs.sort_by_key(|dialog| (dialog.start, dialog.key));
        dialogs.dedup_by(|repeat, first| {
            let is_same = repeat.key == first.key;
            if is_same {
                first.end = [first.end, repeat.end].into_iter().flatten().min();
            }
            is_same
        });
        dialogs
    }

    /// The stretches in which no dialog was missed. One begins with a status that only an agent
    /// which tells of its dialogs has.
    ///
    /// ```text
    /// past: idle 0..1, busy 1..3, idle 3..4, busy 6..7    →    1..4, 6..7, 9..
    /// seen: busy 9
    /// ```
    pub(super) fn watched(&self) -> Vec<Range<Time>> {
        let mut stretches = Vec::new();
        for status in &self.past {
            stretches.push((status.start..status.end, &status.activity));
        }
        let telling = self.seen.iter().filter(|presence| tells_of_dialogs(&presence.activity));
        if let Some(first) = telling.min_by_key(|presence| presence.at) {
            stretches.push((first.at..Time::MAX, &first.activity));
        }
        stretches.sort_by_key(|(during, _)| during.start);

        let mut watched: Vec<Range<Time>> = Vec::new();
        for (during, activity) in stretches {
            match watched.last_mut() {
                Some(last) if during.start <= last.end => last.end = last.end.max(during.end),
                _ if tells_of_dialogs(activity) => watched.push(during),
                _ => {}
            }
        }
        watched
    }

    /// A dialog lasts until its process's next status.
    fn seen_dialogs(&self) -> Vec<Dialog> {
        let mut dialogs = Vec::new();
        let mut presences = self.seen.iter().peekable();
        while let Some(Presence { process, at, activity, dialect, .. }) = presences.next() {
            let Some(mut dialog) = Dialog::new(*process, *at, activity, dialect) else { continue };
            if let Some(next) = presences.peek()
                && next.process == *process
                && next.activity != Activity::Gone
            {
                dialog.end = Some(next.at);
            }
            dialogs.push(dialog);
        }
        dialogs
    }
}

fn tells_of_dialogs(activity: &Activity) -> bool {
    matches!(activity, Activity::Busy | Activity::Waiting { .. })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fact::{Channel, Counted, Role};

    static DIALECT: Dialect = Dialect {
        name: "status",
        channel: Channel::Status,
        counts: Counted::empty(),
        expects: &[],
    };

    fn at(second: i64) -> Time {
        Time::from_millis(second * 1000).unwrap()
    }

    fn past(activity: Activity, during: Range<i64>) -> PastStatus {
        let process = Key::new(Role::Record, "process");
        let (start, end) = (at(during.start), at(during.end));
        PastStatus { process, start, end, activity, was_last: false, dialect: &DIALECT }
    }

    #[test]
    fn the_time_in_which_nobody_looked_is_not_watched() {
        use Activity::{Busy, Idle};
        let past = [past(Idle, 1..2), past(Busy, 2..3), past(Idle, 3..4), past(Busy, 6..7)];
        let statuses = Statuses { past: past.into(), ..Statuses::default() };
        assert_eq!(statuses.watched(), [at(2)..at(4), at(6)..at(7)]);
    }

    #[test]
    fn a_dialog_that_its_process_died_in_is_open_only_where_it_is_known_to_be_over() {
        let last = PastStatus { was_last: true, ..past(Activity::Dialog, 5..9) };
        let statuses = Statuses { past: [last].into(), ..Statuses::default() };
        assert_eq!(statuses.dialogs(Some(Time::MAX))[0].end, None);
        assert_eq!(statuses.dialogs(Some(at(1))), []);
        assert_eq!(statuses.dialogs(None), []);
    }
}

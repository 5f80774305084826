//! How often each pending prompt has come up today, in any session.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::tz::TimeZone;
use spanwatch_model::permissions::{Extent, Interruptions, NoRule, Proposal};
use spanwatch_model::{Figure, Key, NodeRef, PromptKind, Snapshot, State, Time};
use spanwatch_report::period::start_of_day;
use spanwatch_report::permissions::times_today;

use crate::Host;
use crate::job::Job;

#[derive(Default)]
pub struct Repeats {
    job: Job<Vec<Pending>, HashMap<Key, Figure<u64>>>,
    /// By the key of a wait.
    counts: HashMap<Key, Figure<u64>>,
}

/// A prompt can be seen before the call that it is about.
#[derive(PartialEq)]
struct Pending {
    wait: Key,
    call: Option<Key>,
}

impl Repeats {
    /// Counts again whenever other prompts are pending than before.
    pub fn update(
        &mut self,
        snapshot: &Snapshot,
        host: &Arc<dyn Host>,
        now: Time,
        zone: &TimeZone,
    ) {
        let pending = pending(snapshot);
        if pending.is_empty() {
            return self.job.cancel();
        }
        let (snapshot, midnight) = (snapshot.clone(), start_of_day(now, 0, zone));
        self.job.request(pending, host, move |progress| {
            let extent = Extent::PromptsSince(midnight);
            let logs = progress.host().permission_logs(&snapshot, extent, now);
            progress.publish(counts(&Interruptions::new(&logs, &(midnight..))));
        });
        if let Some(counts) = self.job.take() {
            self.counts = counts;
        }
    }

    /// `asked 6 times today`, for a pending prompt that is not the first of its kind.
    pub fn remark(&self, wait: NodeRef<'_>) -> Option<String> {
        let count = *self.counts.get(&wait.key())?;
        if wait.is_open() && count.value() > Some(1) { Some(times_today(count)) } else { None }
    }
}

fn pending(snapshot: &Snapshot) -> Vec<Pending> {
    let mut pending = Vec::new();
    for session in snapshot.sessions.iter().filter(|session| session.state == State::Waiting) {
        for wait in session.pending_prompts() {
            if wait.human_prompt() == Some(PromptKind::Permission) {
                pending
                    .push(Pending { wait: wait.key(), call: wait.call().map(|call| call.key()) });
            }
        }
    }
    pending
}

fn counts(today: &Interruptions) -> HashMap<Key, Figure<u64>> {
    let mut counts = HashMap::new();
    for group in &today.groups {
        // Nothing says that two such prompts were about the same thing.
        if !matches!(group.proposal, Proposal::None { reason: NoRule::NotRecorded, .. }) {
            counts.extend(group.prompts.iter().map(|&prompt| (prompt, group.count)));
        }
    }
    counts
}

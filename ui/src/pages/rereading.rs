//! When a page that has read the history reads it again.

use std::time::Duration;

use spanwatch_model::Time;

use crate::Context;

/// A reading looks at every file of the history, so they keep this far apart.
const PAUSE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Rereading {
    began: Option<Time>,
    /// None while the reading goes on.
    ended: Option<Time>,
}

impl Rereading {
    /// When the wanted reading began, which serves as its job's request. A new one is wanted only
    /// if some session has been heard from since.
    pub fn wanted(&mut self, cx: &Context<'_>) -> Time {
        let has_paused = self.ended.is_some_and(|ended| cx.real_now.since(ended) >= PAUSE);
        if has_paused && cx.snapshot.sessions.iter().any(|session| session.heard > self.began) {
            *self = Rereading::default();
        }
        *self.began.get_or_insert(cx.real_now)
    }

    pub fn end(&mut self, now: Time) {
        self.ended = Some(now);
    }
}

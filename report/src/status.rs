//! How many of the sessions that are still open wait, work, have failed or have finished.

use spanwatch_model::State;
use spanwatch_model::insight::Digest;

/// Most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    Waiting,
    Working,
    Failed,
    /// Its turn is over, and the next prompt is the user's to give.
    Finished,
}

pub struct Status<'a> {
    /// Most urgent first.
    pub sessions: Vec<(Condition, &'a Digest)>,
}

impl Condition {
    pub const ALL: [Condition; 4] =
        [Condition::Waiting, Condition::Working, Condition::Failed, Condition::Finished];

    pub fn name(self) -> &'static str {
        match self {
            Condition::Waiting => "waiting",
            Condition::Working => "working",
            Condition::Failed => "failed",
            Condition::Finished => "finished",
        }
    }

    /// None for a session that has ended.
    fn of(session: &Digest) -> Option<Condition> {
        match session.state {
            State::Waiting => Some(Condition::Waiting),
            State::Working => Some(Condition::Working),
            State::Idle if session.has_failed() => Some(Condition::Failed),
            State::Idle => Some(Condition::Finished),
            State::Ended => None,
        }
    }

    fn symbol(self) -> &'static str {
        match self {
            Condition::Waiting => "◆",
            Condition::Working => "●",
            Condition::Failed => "✗",
            Condition::Finished => "✓",
        }
    }
}

impl<'a> Status<'a> {
    pub fn new(all: impl Iterator<Item = &'a Digest>) -> Status<'a> {
        let mut sessions = Vec::new();
        for session in all {
            if let Some(condition) = Condition::of(session) {
                sessions.push((condition, session));
            }
        }
        sessions.sort_by_key(|(condition, _)| *condition);
        Status { sessions }
    }

    pub fn count(&self, wanted: Condition) -> usize {
        self.sessions.iter().filter(|(condition, _)| *condition == wanted).count()
    }

    /// `◆ 1 waiting  ● 2 working`. It has no text of a session's, which tmux could take for markup.
    pub fn line(&self) -> String {
        let mut parts = Vec::new();
        for condition in Condition::ALL {
            let count = self.count(condition);
            if count > 0 {
                parts.push(format!("{} {count} {}", condition.symbol(), condition.name()));
            }
        }
        parts.join("  ")
    }
}

//! What a reader tells derivation about how facts fit together. Nothing outside the model can read
//! a hint back.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    /// A request that stopped to run tools, so its turn is not over.
    AsksForTools,
    /// A request whose id is unique across sessions, so a second session with it holds a copy.
    GlobalId,
    /// Copied from another session, as in a fork. It is shown but not counted.
    Copied,
    /// Its times only put it in order, and say nothing of how long it took.
    Untimed,
    /// A span that no producer claims. As a turn it is no prompt, and as a parent it ends nothing.
    PlainSpan,
    /// A turn that stands for a trace. Its prompt is found in its requests, and with none it
    /// continues another turn.
    Trace,
    /// An agent's span in such a turn. It is a subagent if it turns out to be under a call.
    AgentSpan,
    /// Another step in such a turn, whose input may be what a person asked.
    Chain,
    /// A check on an agent's input or output. Nothing under it is part of the conversation.
    Guardrail,
    /// A request or agent whose input ends with results or an answer, and so holds no new prompt.
    Resumes,
    /// An answer that does not say which pause it ends.
    AnswersLatestPause,
    /// A call's way through a protocol. It is a call only if no other call's span is around it.
    Hop,
    /// A turn that proved to be a subagent's work, and is shown as that subagent.
    Delegated,
    /// A call on a channel that marks no waits, in a mode in which the agent can ask.
    MayHaveWaited,
    /// A call whose result shows that nobody was asked about it, or a wait whose end does.
    Unasked,
    /// A turn that the user took back.
    Abandoned,
    /// A compaction that the agent began by itself, because the context was full.
    Automatic,
    /// A request whose start is only its reply's first record. It began when its input was ready.
    DatedByReply,
    /// A failed request that the agent did not try again, which ends its turn unless more follows.
    GaveUp,
    /// A permission that was answered, though nothing says how. Only its call's result can tell.
    AnswerUnseen,
    /// A call whose result has no flag for an error, so that it may only seem to have gone well.
    OutcomeUnstated,
    /// A turn that is reported as completed also when its process exits in the middle of it.
    EndsEitherWay,

    // The rest are doubts. Any fact about the node that does not share one clears it.
    /// Known only because a child names it.
    Implied,
    /// A turn that was a slash command if it did no work.
    MaybeCommand,
    /// A subagent that was only the agent's own warm-up if no call started it.
    MaybeWarmUp,
    /// A wait that was a pause only if a later trace goes on from it.
    MaybePause,
    /// A request that was a side call if the conversation's own records do not have it.
    MaybeSideCall,
    /// A request whose output count may be the one that its reply began with.
    MaybePlaceholder,
}

/// A set of hints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Hints(u32);

impl Hints {
    const DOUBTS: u32 = u32::MAX << Hint::Implied as u32;

    pub fn has(self, hint: Hint) -> bool {
        self.0 & bit(hint) != 0
    }

    pub fn insert(&mut self, hint: Hint) {
        self.0 |= bit(hint);
    }

    pub fn merged(self, other: Hints) -> Hints {
        let said_by_either = (self.0 | other.0) & !Hints::DOUBTS;
        let said_by_both = self.0 & other.0;
        Hints(said_by_either | said_by_both)
    }
}

fn bit(hint: Hint) -> u32 {
    1 << hint as u32
}

//! Requests that missed the cache, and why, as far as times and hashes show it.

use std::time::Duration;

use super::history::History;
use crate::fact::{Content, Field, Tokens};
use crate::tree::NodeRef;

const SMALLEST_MISS: u64 = 10_000;
/// No provider's cache expires sooner.
const SHORT_LIFETIME: Duration = Duration::from_secs(5 * 60);
const LONG_LIFETIME: Duration = Duration::from_secs(60 * 60);

/// A request paid in full for tokens which the one before it had in the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Miss {
    pub tokens: u64,
    pub cause: MissCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissCause {
    OtherModel,
    Expired {
        pause: Duration,
        lifetime: Duration,
    },
    /// The system prompt or the tools.
    OtherSetup,
    Unknown,
}

impl Miss {
    pub(super) fn between(before: NodeRef<'_>, request: NodeRef<'_>) -> Option<Miss> {
        let then = tokens_of_one_pass(before)?;
        let now = tokens_of_one_pass(request)?;
        // A shorter prompt is another conversation.
        if now.prompt() < then.prompt() || request.is_copy() {
            return None;
        }
        let cached = then.cache_read.unwrap_or(0).saturating_add(then.cache_write.unwrap_or(0));
        let tokens = cached.saturating_sub(now.cache_read?);
        if tokens < SMALLEST_MISS.max(cached / 2) {
            return None;
        }
        Some(Miss { tokens, cause: cause(before, request) })
    }
}

impl History<'_> {
    /// The latest earlier request that has a token count, and so went through.
    pub fn previous(&self, position: usize) -> Option<usize> {
        let counted = (0..position).rfind(|&earlier| self.prompt_size(earlier).is_some());
        counted.or(position.checked_sub(1))
    }

    pub fn cache_miss(&self, position: usize) -> Option<Miss> {
        let before = &self.requests[self.previous(position)?];
        let sent = &self.requests[position];
        if before.entries.start != sent.entries.start {
            return None;
        }
        Miss::between(before.node, sent.node)
    }
}

fn cause(before: NodeRef<'_>, request: NodeRef<'_>) -> MissCause {
    let differ = |then: Option<u64>, now: Option<u64>| then.zip(now).is_some_and(|(a, b)| a != b);
    let hash = |node: NodeRef<'_>, field| node.pieces(field).first().map(Content::hash);
    let keeps_long =
        |node: NodeRef<'_>| node.usage().is_some_and(|usage| usage.cache_write_1h > Some(0));
    let lifetime =
        if keeps_long(before) || keeps_long(request) { LONG_LIFETIME } else { SHORT_LIFETIME };
    let pause = request.start().since(before.end().unwrap_or(before.start()));
    let has_new_setup =
        hash(request, Field::Setup).is_some_and(|setup| Some(setup) != hash(before, Field::Setup));

    if before.entity().model().zip(request.entity().model()).is_some_and(|(a, b)| a != b) {
        MissCause::OtherModel
    } else if pause >= lifetime {
        MissCause::Expired { pause, lifetime }
    } else if has_new_setup || differ(hash(before, Field::System), hash(request, Field::System)) {
        MissCause::OtherSetup
    } else {
        MissCause::Unknown
    }
}

/// None for a request of several passes, whose counts are sums.
pub(super) fn tokens_of_one_pass(request: NodeRef<'_>) -> Option<Tokens> {
    let usage = request.usage()?;
    (usage.context() == usage.tokens.prompt()).then_some(usage.tokens)
}

//! How full the context is. That is the whole prompt of an agent's latest request, never a sum.

use crate::fact::{Kind, Time};
use crate::session::Session;
use crate::tree::{NodeRef, Totals};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Context {
    pub tokens: u64,
    /// The producer's figure, or else the price list's.
    pub window: Option<u64>,
}

/// The session at one request of its main agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub at: Time,
    pub context: u64,
    /// Everything spent so far, by subagents and side calls too.
    pub spent: Totals,
    pub follows_compaction: bool,
}

impl Session {
    pub fn context(&self) -> Option<Context> {
        self.context_at(self.latest_request()?)
    }

    pub fn context_at(&self, request: NodeRef<'_>) -> Option<Context> {
        let usage = request.usage()?;
        let tokens = usage.tokens.prompt()?;
        let stated = usage.context_window.or(self.about.context_window).map(u64::from);
        let window = stated.or_else(|| self.prices.context_window(request.name()));
        // A prompt that overflows its window shows that the window is not the one in use.
        Some(Context { tokens, window: window.filter(|&window| window >= tokens.max(1)) })
    }

    pub fn context_series(&self) -> Vec<Sample> {
        let mut samples: Vec<Sample> = Vec::new();
        let (mut spent, mut compacted) = (Totals::default(), false);
        for turn in &self.turns {
            let mut spenders: Vec<_> = turn.root().spenders().collect();
            for (agent, node) in turn.nodes_by_agent() {
                spenders
                    .pop_if(|(spender, _)| spender.index == node.index)
                    .inspect(|(_, own)| spent += own);
                compacted |= agent.index == 0 && node.is_compaction();
                if let Some(context) = prompt_size(node).filter(|_| agent.index == 0) {
                    let follows_compaction = std::mem::take(&mut compacted);
                    samples.push(Sample { at: node.start(), context, spent, follows_compaction });
                }
            }
        }
        samples.last_mut().into_iter().for_each(|last| last.spent = spent);
        samples
    }
}

impl Context {
    pub fn percent(&self) -> Option<u64> {
        self.window.map(|window| (self.tokens as f64 * 100.0 / window as f64).round() as u64)
    }
}

/// The size of the prompt, for a request that is part of a conversation.
pub(super) fn prompt_size(node: NodeRef<'_>) -> Option<u64> {
    let converses = node.kind() == Kind::Request && !node.is_side_call();
    converses.then(|| node.usage()?.tokens.prompt()).flatten().filter(|&tokens| tokens > 0)
}

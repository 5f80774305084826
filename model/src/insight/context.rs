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
        let mut spent = Totals::default();
        let mut follows_compaction = false;
        for turn in &self.turns {
            // They come last first, so the next one is at the end.
            let mut spenders: Vec<_> = turn.root().spenders().collect();
            for (agent, node) in turn.nodes_by_agent() {
                if let Some((_, own)) = spenders.pop_if(|(next, _)| next.index == node.index) {
                    spent += &own;
                }
                if agent.index != 0 {
                    continue;
                }
                follows_compaction |= node.is_compaction();
                if let Some(context) = prompt_size(node) {
                    samples.push(Sample { at: node.start(), context, spent, follows_compaction });
                    follows_compaction = false;
                }
            }
        }
        // What was spent after the last request would otherwise be in no sample.
        if let Some(last) = samples.last_mut() {
            last.spent = spent;
        }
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
    if node.kind() != Kind::Request || node.is_side_call() {
        return None;
    }
    node.usage()?.tokens.prompt().filter(|&tokens| tokens > 0)
}

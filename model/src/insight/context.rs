//! How full the context is. That is the whole prompt of an agent's latest request, never a sum.

use super::composition::BYTES_PER_TOKEN;
use crate::fact::{Precision, Time};
use crate::session::Session;
use crate::tree::{Figure, Latest, NodeRef, Totals};

/// Agents compact within this share of their window's end. One that does so sooner has a smaller
/// window than the price list says.
const LAST_STRETCH: f64 = 0.3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Context {
    pub tokens: u64,
    /// It is an estimate between a compaction and the next request.
    pub precision: Precision,
    /// The producer's figure, or else the price list's as an estimate.
    pub window: Figure<u64>,
    /// Where the agent has compacted by itself, if that is all that is known of its window.
    pub compacts_at: Option<u64>,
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
    /// After a compaction that left no summary it is None, until a request shows what is left.
    pub fn context(&self) -> Option<Context> {
        if self.rollup.fullness.latest == Latest::Compaction {
            return self.context_after_compaction();
        }
        self.context_at(self.latest_request()?)
    }

    /// The conversation starts again from what its first request was sent, and the summary.
    fn context_after_compaction(&self) -> Option<Context> {
        let is_main = |node: &NodeRef<'_>| node.agent().index == 0;
        let since_request = self.nodes().rev().filter(is_main);
        let mut since_request = since_request.take_while(|node| node.context_size().is_none());
        let summary = since_request.find_map(|node| node.summary().first()?.size())?;
        let first = self.nodes().filter(is_main).find_map(|node| node.context_size())?;
        let before = self.context_at(self.latest_request()?)?;
        let tokens = first + u64::from(summary.get()) / BYTES_PER_TOKEN;
        (tokens < before.tokens).then_some(Context {
            tokens,
            precision: Precision::Estimated,
            ..before
        })
    }

    pub fn context_at(&self, request: NodeRef<'_>) -> Option<Context> {
        let usage = request.usage()?;
        let tokens = usage.context()?;
        let mut context = Context {
            tokens,
            precision: Precision::Measured,
            window: Figure::Unknown,
            compacts_at: None,
        };
        // A prompt that overflows a window shows that the window is not the one in use.
        let fits = |window: &u64| *window >= tokens.max(1);
        if let Some(stated) = usage.context_window.or(self.about.context_window).map(u64::from) {
            if fits(&stated) {
                context.window = Figure::Measured(stated);
            }
            return Some(context);
        }
        let is_near =
            |compacts_at: u64, size: u64| compacts_at as f64 >= size as f64 * (1.0 - LAST_STRETCH);
        let compacts_at = self.rollup.fullness.compacts_at.filter(|&at| is_near(at, tokens));
        match self.prices.context_window(request.name()).filter(fits) {
            Some(listed) if compacts_at.is_none_or(|at| is_near(at, listed)) => {
                context.window = Figure::Estimated(listed);
            }
            _ => context.compacts_at = compacts_at,
        }
        Some(context)
    }

    pub fn context_series(&self) -> Vec<Sample> {
        let mut samples: Vec<Sample> = Vec::new();
        let mut spent = Totals::default();
        let mut follows_compaction = false;
        for turn in &self.turns {
            let turn = turn.on_loan();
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
                if let Some(context) = node.context_size() {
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
    pub fn percent(&self) -> Figure<u64> {
        let percent = |window: u64| (self.tokens as f64 * 100.0 / window as f64).round() as u64;
        match self.window {
            Figure::Measured(window) => Figure::new(percent(window), self.precision),
            window => window.map(percent),
        }
    }
}

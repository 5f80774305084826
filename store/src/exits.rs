//! Ends an app's sessions when the command that `spanwatch run` started has gone. Telemetry cannot
//! say that itself.

use std::collections::VecDeque;
use std::time::Duration;

use rustc_hash::FxHashMap;
use spanwatch_ingest::api::Launched;
use spanwatch_ingest::api::process::{Identity, Life};
use spanwatch_model::{Key, Observation, Time, World};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// A server's earlier traces have long had their last span.
const MOST_TRACES: usize = 1024;

#[derive(Default)]
pub(crate) struct Exits {
    traces: FxHashMap<Identity, VecDeque<Key>>,
    last_look: Option<Time>,
}

impl Exits {
    pub fn watch(&mut self, launched: &[Launched]) {
        for Launched { process, trace, .. } in launched {
            let traces = self.traces.entry(process.clone()).or_default();
            if traces.contains(trace) {
                continue;
            }
            traces.push_front(*trace);
            traces.truncate(MOST_TRACES);
        }
    }

    pub fn end_sessions(&mut self, world: &mut World, now: Time) {
        if self.last_look.is_some_and(|last| last.distance(now) < LOOK_EVERY) {
            return;
        }
        self.last_look = Some(now);
        for (_, traces) in self.traces.extract_if(|process, _| process.life() == Life::Dead) {
            let known = traces.into_iter().filter(|&trace| world.knows(trace));
            world.add(known.map(|trace| (trace, Observation::Over(now))).collect(), None);
        }
    }
}

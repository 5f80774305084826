//! Telemetry that is no conversation.

use crate::session::Snapshot;

/// What programs sent in which nobody asked anything, and no model or tool was called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Noise {
    pub programs: u64,
    /// Spans and log records.
    pub records: u64,
}

impl Snapshot {
    /// None if there is none.
    pub fn noise(&self) -> Option<Noise> {
        let mut noise = Noise::default();
        for session in &self.sessions {
            if !session.is_conversation() {
                noise.programs += 1;
                noise.records += session.rollup.nodes;
            }
        }
        (noise.programs > 0).then_some(noise)
    }
}

//! What a program that is started beside the viewer needs of it.

use std::net::SocketAddr;
use std::sync::Arc;

use spanwatch_ingest::api::{Delivery, Inlet, Reading, now};
use spanwatch_model::{Channel, Observation, Session};
use spanwatch_store::Engine;

pub struct Companion {
    pub listening: Vec<SocketAddr>,
    pub(super) engine: Arc<Engine>,
    pub(super) inlet: Inlet,
}

impl Companion {
    /// Ends the sessions that are known only from telemetry, which cannot say that its program has
    /// gone. One that another program sends goes on with its next export.
    pub fn has_exited(&self) {
        let mut reading = Reading::default();
        for session in &self.engine.snapshot().sessions {
            if is_only_telemetry(session) {
                reading.batch.push((session.key(), Observation::Over(now())));
            }
        }
        (self.inlet.deliver)(Delivery::Reading(reading));
    }
}

fn is_only_telemetry(session: &Session) -> bool {
    use Channel::{Logs, Messages, Metrics, Spans};
    session.channels.iter().all(|channel| matches!(channel, Spans | Messages | Logs | Metrics))
}

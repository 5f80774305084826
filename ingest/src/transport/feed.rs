//! A stream whose records are handed in one at a time. They go to the journal and the recording
//! like any others.

use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use crate::api::{Age, Inlet, Origin, now};
use crate::storage::recording::Payload;
use crate::transport::decoder::{Decoder, Storage};

/// Feeds count down, since the other streams in a recording count up.
static NEXT_NUMBER: AtomicU16 = AtomicU16::new(u16::MAX);

pub struct Feed {
    name: &'static str,
    /// Tells it from the other streams in a recording.
    number: u16,
    decoder: Decoder,
    inlet: Inlet,
}

impl Feed {
    /// `name` is the source that skipped records are listed under.
    pub fn new(name: &'static str, inlet: Inlet) -> Feed {
        let number = NEXT_NUMBER.fetch_sub(1, Ordering::Relaxed);
        Feed { name, number, decoder: Decoder::new(Origin::default(), inlet.registry), inlet }
    }

    /// Forgets what its reader knew, for a new connection. A recording goes on with the same
    /// stream.
    pub fn restart(&mut self) {
        self.decoder = Decoder::new(Origin::default(), self.inlet.registry);
        self.inlet.bodies.end_stream(self.number);
    }

    /// Says that a reader which started at the next record would miss nothing, provided that none
    /// has come for `pause`. The journal may then begin a segment. Returns whether it does.
    pub fn allow_split(&self, pause: Duration) -> bool {
        self.inlet.bodies.split_stream(self.number, pause)
    }

    pub fn add(&mut self, record: &str) {
        let mut out = self.inlet.sink(self.name, now());
        self.decoder.feed(
            format!("{record}\n").as_bytes(),
            Storage::Spool(Payload::Lines(self.number)),
            &mut out,
        );
        self.inlet.hand_over(out, Age::Live);
    }
}

//! A stream whose records are handed in one at a time. They go to the spool and the recording like
//! any others.

use crate::api::{Inlet, Origin, Sink, now};
use crate::storage::recording::Payload;
use crate::transport::decoder::{Decoder, Storage};

pub struct Feed {
    name: &'static str,
    /// Tells it from other streams in a recording, whose numbers count up from zero.
    number: u16,
    decoder: Decoder,
    inlet: Inlet,
}

impl Feed {
    pub fn hooks(inlet: Inlet) -> Feed {
        Feed { name: "hooks", number: u16::MAX, decoder: Decoder::new(Origin::default()), inlet }
    }

    pub(crate) fn daemon(inlet: Inlet) -> Feed {
        Feed { name: "Codex's daemon", number: u16::MAX - 1, ..Feed::hooks(inlet) }
    }

    pub fn add(&mut self, record: &str) {
        let mut out = Sink::new(&self.inlet, self.name, now());
        self.decoder.feed(
            format!("{record}\n").as_bytes(),
            Storage::Spool(Payload::Lines(self.number)),
            &mut out,
        );
        out.deliver(true);
    }
}

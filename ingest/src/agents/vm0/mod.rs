//! vm0, which passes on the stream of the agent that it runs.

mod read;

use crate::api::{Agent, Formats};

pub struct Vm0;

impl Agent for Vm0 {
    fn name(&self) -> &'static str {
        "vm0"
    }

    fn title(&self) -> &'static str {
        "vm0"
    }

    fn formats(&self) -> Formats {
        const FORMATS: Formats = Formats { records: &[&read::EVENTS], ..Formats::NONE };
        FORMATS
    }
}

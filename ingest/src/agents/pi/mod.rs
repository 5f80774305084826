//! pi.

use crate::api::{Agent, Formats};

pub struct Pi;

impl Agent for Pi {
    fn name(&self) -> &'static str {
        "pi"
    }

    fn title(&self) -> &'static str {
        "pi"
    }

    fn formats(&self) -> Formats {
        Formats::NONE
    }
}

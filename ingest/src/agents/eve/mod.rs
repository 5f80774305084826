//! eve.

mod read;
mod route;

use spanwatch_model::ToolClass;

use crate::api::route::Connector;
use crate::api::{Agent, Formats, Home, Places};

pub struct Eve;

impl Agent for Eve {
    fn name(&self) -> &'static str {
        read::AGENT
    }

    fn title(&self) -> &'static str {
        "eve"
    }

    fn formats(&self) -> Formats {
        const FORMATS: Formats =
            Formats { records: &[&read::STREAM], otlp: &[read::spans], ..Formats::NONE };
        FORMATS
    }

    fn homes(&self, places: &Places) -> Vec<Home> {
        read::homes(places)
    }

    fn tools(&self) -> &'static [(&'static str, ToolClass)] {
        &[("askquestion", ToolClass::Question)]
    }

    fn route(&self) -> Option<&'static dyn Connector> {
        Some(&route::EveConnector)
    }
}

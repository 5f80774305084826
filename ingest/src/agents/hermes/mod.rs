//! Hermes.

mod read;

use spanwatch_model::ToolClass;

use crate::api::{Agent, Formats, Home, Places};

pub struct Hermes;

impl Agent for Hermes {
    fn name(&self) -> &'static str {
        read::AGENT
    }

    fn title(&self) -> &'static str {
        "Hermes"
    }

    fn formats(&self) -> Formats {
        const FORMATS: Formats = Formats { databases: &[&read::DATABASE], ..Formats::NONE };
        FORMATS
    }

    fn home_variables(&self) -> &'static [&'static str] {
        &["HERMES_HOME"]
    }

    fn homes(&self, places: &Places) -> Vec<Home> {
        read::homes(places)
    }

    fn tools(&self) -> &'static [(&'static str, ToolClass)] {
        &[
            ("webextract", ToolClass::WebFetch),
            ("delegatetask", ToolClass::Subagent),
            ("clarify", ToolClass::Question),
        ]
    }
}

//! Entry points for callers that do not pass the [`Host`] yet. They compile in the parser of tool
//! inputs that the host would call, so this file goes as soon as those callers pass it.

#[allow(dead_code)]
#[path = "../../../ingest/src/api/tools"]
mod tools {
    pub mod arguments;
    mod changes;
    mod keys;
    mod lists;
    mod patches;
}

use std::ops::ControlFlow;

use spanwatch_model::tool_input::ToolInput;
use spanwatch_model::{Archived, BodyStore, ToolClass};

use super::{Document, Subject, describe_node};
use crate::Host;

pub fn describe(subject: &Subject, bodies: &dyn BodyStore, document: &mut Document) {
    describe_node(subject, bodies, &Hostless(None), document);
}

pub struct Hostless<'a>(pub Option<&'a dyn BodyStore>);

impl Host for Hostless<'_> {
    fn bodies(&self) -> &dyn BodyStore {
        self.0.expect("a caller that reads bodies gives them")
    }

    fn tool_input(&self, class: Option<ToolClass>, arguments: &str) -> ToolInput {
        tools::arguments::parse(class, arguments)
    }

    fn spawn(&self, work: Box<dyn FnOnce() + Send>) {
        work();
    }

    fn wake(&self) {}

    fn archived(&self, _: &mut dyn FnMut(Archived) -> ControlFlow<()>) {}
}

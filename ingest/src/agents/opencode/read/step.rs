//! What ends a step, which is one request and its calls: its usage, or an error.

use spanwatch_model::{Cause, Content, Cost, Fact, Field, Note, Outcome, Remedy, Tokens, Usage};

use crate::api::Sink;
use crate::wire::json::{Object, Raw};

/// The `finish` of a step after which the model is asked again.
pub const FOR_TOOLS: &str = "tool-calls";

static CUT_SHORT: Remedy = Remedy::new(
    Cause::NotRecorded,
    "OpenCode notes a request's tokens only after its tools have run, and this one was cut short.",
    &[],
);

/// From an object with `tokens` and `cost`. OpenCode counts reasoning apart from the output.
pub fn usage(step: &Object<'_>) -> Usage {
    let tokens = step.get("tokens").object();
    let cache = tokens.get("cache").object();
    let reasoning = tokens.get("reasoning").u64().unwrap_or(0);
    let tokens = Tokens {
        input: tokens.get("input").u64(),
        output: tokens.get("output").u64().map(|output| output.saturating_add(reasoning)),
        cache_read: cache.get("read").u64(),
        cache_write: cache.get("write").u64(),
    };
    Usage { cost: cost(step.get("cost").f64()), ..tokens.into() }
}

/// From an object of version 2's with `model`.
pub fn with_model(request: Fact, data: &Object<'_>) -> Fact {
    let model = data.get("model").object();
    request.named(model.get("id").text()).note(Note::Provider, model.get("providerID").str())
}

/// A model with no price is given a cost of zero.
pub fn cost(usd: Option<f64>) -> Option<Cost> {
    Cost::from_usd(usd.filter(|&usd| usd > 0.0)?)
}

/// For a request that was answered, and whose tokens were never written.
pub fn lost_usage() -> Content {
    Content::withheld(Field::Usage, &CUT_SHORT)
}

/// Version 2 writes `{type, message}`, and version 1 `{name, data: {message}}`.
pub struct StepError<'a>(Object<'a>);

impl<'a> StepError<'a> {
    pub fn of(error: Raw<'a>) -> Option<StepError<'a>> {
        if error.exists() { Some(StepError(error.object())) } else { None }
    }

    /// An interrupt, or a denial that ends the turn, is no error of the model's.
    pub fn outcome(&self) -> Outcome {
        if self.0.get("type").is("aborted") || self.0.get("name").is("MessageAbortedError") {
            Outcome::Unfinished
        } else {
            Outcome::Failed
        }
    }

    /// None for an interrupt.
    pub fn text(&self, out: &mut Sink<'_>) -> Option<Content> {
        if self.outcome() != Outcome::Failed {
            return None;
        }
        let message = self.0.get("message").or(self.0.get("data").get("message"));
        out.json(Field::Error, message.or(self.0.get("name")))
    }
}

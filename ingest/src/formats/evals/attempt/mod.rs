//! One tree from what eval frameworks save of an attempt: steps without times, and perhaps spans
//! without text.
//!
//! A format fills in an [`AttemptLog`], and [`emit`] turns that into facts:
//!
//! ```text
//! steps                      spans                     facts
//!
//! message "Fix the cart"                               turn 0..9 "Fix the cart"
//!   reply "Let me look."     model 0..3                  request 0..3 "Let me look."
//!   call c1 Bash `ls`        tool  3..5, id x7    →        call 3..5 Bash `ls`, "cart.js"
//!   result c1 "cart.js"
//!   reply "Done."            model 5..9                  request 5..9 "Done."
//! ```
//!
//! | in order | works out |
//! | --- | --- |
//! | `spans` | which spans are requests and calls, and which only wrap one |
//! | `windows` | when each round ran, and which spans are its own |
//! | `pairing`, `span_matching` | each call's result, prompt and span |
//! | `step_times` | when each step happened, from its call's span or by estimate |
//! | `facts` | the turns, requests, calls and waits that follow |
//!
//! Other readers leave pairing to the model. That cannot be done here: the model pairs by time, and
//! a step has no time until it is paired.

mod attempt_log;
mod call;
mod facts;
mod pairing;
mod session;
mod span_matching;
mod spans;
mod step_times;
mod windows;

pub use attempt_log::{AttemptLog, Round, Step, StepKind, Subject, Text, Timing};
pub use facts::emit;
pub use session::{conclude, report_gap};
pub use spans::{Span, SpanKind};

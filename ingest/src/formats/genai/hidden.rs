//! Why content is missing when it is. Each convention has its own switch for it.

use spanwatch_model::{About, Cause, Key, Remedy};

use crate::api::Sink;

/// For a producer that has no switch, or none that is known.
pub static NOT_IN_SPAN: Remedy =
    Remedy::new(Cause::NotRecorded, "The producer did not put this in the span.", &[]);

#[derive(Clone, Copy)]
pub struct Hidden {
    pub input: &'static Remedy,
    pub output: &'static Remedy,
}

impl Hidden {
    pub const fn both(remedy: &'static Remedy) -> Hidden {
        Hidden { input: remedy, output: remedy }
    }
}

/// Content that came shows that its switches are on, so they are not advised for what else is
/// missing.
pub fn report_on(remedy: &'static Remedy, trace: Key, out: &mut Sink<'_>) {
    if remedy.cause == Cause::Redacted && out.is_new(trace.and(remedy.explanation)) {
        let switches_on = remedy.fix.iter().copied().collect();
        out.about(trace, About { switches_on, ..About::default() });
    }
}

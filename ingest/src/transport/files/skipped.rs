//! Counts a file that is skipped as a whole.

use std::path::Path;

use crate::api::{Age, Inlet, Loss, Sink, now};

pub fn count_damaged(path: &Path, reason: &str, inlet: &Inlet) {
    count(path, inlet, |out| out.damaged(reason));
}

/// Folders hold all sorts of files, so one of an unknown format is counted only if its name says
/// that it might have been meant for us.
pub fn count_unknown(path: &Path, what: &str, inlet: &Inlet) {
    let extension = path.extension().and_then(|extension| extension.to_str());
    if matches!(extension, Some("jsonl" | "ndjson" | "spanwatch")) {
        count(path, inlet, |out| out.pass_over(what));
    }
}

pub fn count_panic(path: &Path, inlet: &Inlet) {
    count(path, inlet, |out| out.report_panic(Loss::Source));
}

fn count(path: &Path, inlet: &Inlet, skip: impl FnOnce(&mut Sink<'_>)) {
    let name = path.display().to_string();
    let mut out = Sink::new(inlet, &name, now());
    skip(&mut out);
    out.deliver(Age::History);
}

//! Counts a file that is skipped as a whole.

use std::path::Path;

use crate::api::{Age, Inlet, Loss, Sink, now};

const DATA_EXTENSIONS: [&str; 10] =
    ["jsonl", "ndjson", "json", "spanwatch", "pb", "binpb", "gz", "zst", "db", "sqlite"];

pub fn count_damaged(path: &Path, reason: &str, inlet: &Inlet) {
    count(path, inlet, |out| out.damaged(reason));
}

/// Folders hold all sorts of files. One whose name says that it might have been meant for us is
/// listed by itself, and the others are counted for their folder.
pub fn count_unknown(path: &Path, what: &str, inlet: &Inlet) {
    let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    if DATA_EXTENSIONS.contains(&extension) {
        count(path, inlet, |out| out.pass_over(what));
    } else {
        let folder = path.parent().unwrap_or(path);
        count(folder, inlet, |out| out.pass_over("a file of another kind"));
    }
}

pub fn count_walk_error(error: &walkdir::Error, root: &Path, inlet: &Inlet) {
    log::warn!("{error}");
    let reason = match error.io_error() {
        Some(cause) => format!("cannot be read: {cause}"),
        None => "cannot be read: its link leads back to a folder above".into(),
    };
    count_damaged(error.path().unwrap_or(root), &reason, inlet);
}

pub fn count_panic(path: &Path, inlet: &Inlet) {
    count(path, inlet, |out| out.report_panic(Loss::Source));
}

fn count(path: &Path, inlet: &Inlet, skip: impl FnOnce(&mut Sink<'_>)) {
    let name = path.display().to_string();
    let mut out = inlet.sink(&name, now());
    skip(&mut out);
    inlet.hand_over(out, Age::History);
}

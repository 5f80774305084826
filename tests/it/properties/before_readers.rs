//! The same properties, with the input shuffled before the readers see it. The lines of one
//! transcript or stream have an order, so they are never shuffled.

use std::path::{Path, PathBuf};

use spanwatch_model::Batch;

use super::account::{self, assert_same};
use super::recording::{self, Frame};
use super::{rounds, shuffle};
use crate::fixtures;

/// Fixtures that are left out, because their readers depend on the order of requests.
const NEED_ORDERED_REQUESTS: &[&str] = &[
    // Codex's log events name no turn or request, so its reader pairs each with the one before. It
    // also takes a thread for a main one until it has read otherwise.
    "codex",
    // Nor do Gemini CLI's, and a call's start is known only from the reply that was logged before.
    "gemini-cli",
    // Up to 1.36 the GenAI conventions log each message apart. The reader gathers a request's input
    // until the reply comes, and misses what comes after that.
    "otel-openai-v2/message-events",
    "otel-openai-v2/message-events-hidden",
];

/// It logs each message apart too, but the difference shows only once its requests are split.
const NEEDS_ORDERED_RECORDS: &str = "agent-framework/content";

#[test]
fn the_order_of_otlp_requests_makes_no_difference() {
    for path in recordings_except(NEED_ORDERED_REQUESTS) {
        check_shuffled(&path, recording::read(&path));
    }
}

#[test]
fn the_order_and_batching_of_otlp_records_make_no_difference() {
    for path in recordings_except(&[NEED_ORDERED_REQUESTS, &[NEEDS_ORDERED_RECORDS]].concat()) {
        check_shuffled(&path, recording::read(&path).iter().flat_map(Frame::split).collect());
    }
}

/// Each signal has its own exporter, so one can lag behind another.
#[test]
fn spans_may_come_before_logs_or_after_them() {
    for path in recordings_except(&[]) {
        let (spans, others): (Vec<Frame>, Vec<Frame>) =
            recording::read(&path).into_iter().partition(Frame::has_spans);
        let expected = account_of(&path);
        let spans_first = [&spans[..], &others[..]].concat();
        let spans_last = [&others[..], &spans[..]].concat();
        for frames in [spans_first, spans_last] {
            assert_same(&expected, &account_of_frames(&frames), &path.display().to_string());
        }
    }
}

#[test]
fn the_order_of_a_sessions_files_makes_no_difference() {
    let mut checked = 0;
    for view in fixtures::views() {
        let mut files = Vec::new();
        for input in &view.inputs {
            // Any other folder is an eval's results, which are read as a whole.
            if input.ends_with("home") {
                files.extend(fixtures::files_under(input));
            } else {
                files.push(input.clone());
            }
        }
        if files.len() < 2 {
            continue;
        }
        checked += 1;
        let expected = account::of(fixtures::observe_paths(&view.inputs).0);
        for mut rng in rounds().take(2) {
            shuffle(&mut files, &mut rng);
            assert_same(&expected, &account::of(read_each(&files)), &view.name);
        }
    }
    assert!(checked > 0);
}

/// `frames` must hold what the recording at `path` does.
fn check_shuffled(path: &Path, frames: Vec<Frame>) {
    let expected = account_of(path);
    let (mut otlp, streams): (Vec<Frame>, Vec<Frame>) =
        frames.into_iter().partition(Frame::is_otlp);
    for mut rng in rounds().take(2) {
        shuffle(&mut otlp, &mut rng);
        let actual = account_of_frames(&[&streams[..], &otlp[..]].concat());
        assert_same(&expected, &actual, &path.display().to_string());
    }
}

fn recordings_except(folders: &[&str]) -> Vec<PathBuf> {
    let mut paths = fixtures::files_under(&fixtures::path(""));
    paths.retain(|path| path.ends_with("otlp.spanwatch.gz"));
    for folder in folders {
        paths.retain(|path| !path.starts_with(fixtures::path(folder)));
    }
    assert!(!paths.is_empty());
    paths
}

fn account_of_frames(frames: &[Frame]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    recording::write(file.path(), frames);
    account_of(file.path())
}

fn account_of(recording: &Path) -> String {
    account::of(fixtures::observe_paths(&[recording.to_owned()]).0)
}

fn read_each(files: &[PathBuf]) -> Batch {
    let (batch, _) = fixtures::observe(|inlet| {
        for file in files {
            // An agent's folder also holds files that no reader knows. One that should have been
            // read shows as a difference.
            spanwatch_ingest::transport::files::read_paths(std::slice::from_ref(file), inlet).ok();
        }
    });
    batch
}

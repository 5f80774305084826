//! The recorded runs under `fixtures/`, and reading them in this process.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use spanwatch_ingest::api::{Delivery, Inlet};
use spanwatch_ingest::registry::REGISTRY;
use spanwatch_ingest::storage::Bodies;
use spanwatch_model::{Batch, Time};

/// A set of a recording's inputs, and what they should show.
/// A frame's header is this long, and has its kind at this offset.
pub const HEADER: usize = 24;
pub const KIND: usize = 4;

pub struct View {
    pub name: String,
    pub inputs: Vec<PathBuf>,
    pub expected: Value,
}

pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

/// At any depth, in order of name.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_under(&path));
        } else {
            files.push(path);
        }
    }
    files.sort();
    files
}

/// A compressed recording's first line, and its frames.
pub fn frames(recording: &Path) -> (Vec<u8>, Vec<Vec<u8>>) {
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(File::open(recording).unwrap()).read_to_end(&mut bytes).unwrap();
    frames_in(&bytes)
}

pub fn frames_in(bytes: &[u8]) -> (Vec<u8>, Vec<Vec<u8>>) {
    let (first_line, mut rest) =
        bytes.split_at(bytes.iter().position(|&byte| byte == b'\n').unwrap() + 1);
    let mut frames = Vec::new();
    while !rest.is_empty() {
        let len = u32::from_le_bytes(rest[8..12].try_into().unwrap());
        frames.push(rest.split_off(..HEADER + len as usize).unwrap().to_vec());
    }
    (first_line.to_vec(), frames)
}

/// Every view that an `expect.json` describes.
pub fn views() -> Vec<View> {
    let mut views = Vec::new();
    for file in files_under(&path("")) {
        if !file.ends_with("expect.json") {
            continue;
        }
        let recording = file.parent().unwrap();
        let expectations: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        for (view, expected) in expectations.as_object().unwrap() {
            let names = expected["inputs"].as_array().unwrap();
            views.push(View {
                name: format!("{} [{view}]", recording.strip_prefix(path("")).unwrap().display()),
                inputs: names.iter().map(|name| recording.join(name.as_str().unwrap())).collect(),
                expected: expected.clone(),
            });
        }
    }
    views.sort_by(|a, b| a.name.cmp(&b.name));
    assert!(!views.is_empty());
    views
}

/// Everything that `read` observes, with the bodies that it refers to.
pub fn observe(read: impl FnOnce(&Inlet)) -> (Batch, Arc<Bodies>) {
    let batch = Arc::new(Mutex::new(Batch::new()));
    let bodies = Arc::new(Bodies::new(Some(Bodies::DEFAULT_CAP), None));
    let collected = batch.clone();
    let deliver = move |delivery: Delivery| collected.lock().unwrap().extend(delivery.into_batch());
    read(&Inlet::new(&REGISTRY, bodies.clone(), deliver));
    (std::mem::take(&mut batch.lock().unwrap()), bodies)
}

pub fn observe_paths(paths: &[PathBuf]) -> (Batch, Arc<Bodies>) {
    observe(|inlet| spanwatch_ingest::transport::files::read_paths(paths, inlet).unwrap())
}

/// A moment at which every recording is long over.
pub fn much_later() -> Time {
    Time::from_millis(4_000_000_000_000).unwrap()
}

//! The recorded runs under `fixtures/`, and reading them in this process.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use spanwatch_ingest::api::{Delivery, Inlet};
use spanwatch_ingest::registry::REGISTRY;
use spanwatch_ingest::storage::Bodies;
use spanwatch_model::{Batch, Time};

/// A set of a recording's inputs, and what they should show.
pub struct View {
    pub name: String,
    pub inputs: Vec<PathBuf>,
    pub expected: Value,
}

pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

pub fn views() -> Vec<View> {
    let folders = |folder: PathBuf| {
        folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path())
    };
    let mut views = Vec::new();
    for recording in
        folders(path("")).flat_map(folders).filter(|folder| folder.join("expect.json").exists())
    {
        let expectations: Value =
            serde_json::from_slice(&std::fs::read(recording.join("expect.json")).unwrap()).unwrap();
        for (view, expected) in expectations.as_object().unwrap() {
            let inputs = expected["inputs"]
                .as_array()
                .unwrap()
                .iter()
                .map(|input| recording.join(input.as_str().unwrap()));
            let name = format!("{} [{view}]", recording.strip_prefix(path("")).unwrap().display());
            views.push(View { name, inputs: inputs.collect(), expected: expected.clone() });
        }
    }
    views.sort_by(|a, b| a.name.cmp(&b.name));
    assert!(!views.is_empty());
    views
}

/// Everything that `read` observes, with the bodies that it refers to.
pub fn observe(read: impl FnOnce(&Inlet)) -> (Batch, Arc<Bodies>) {
    let batch = Arc::new(Mutex::new(Batch::new()));
    let (collected, bodies) =
        (batch.clone(), Arc::new(Bodies::new(Some(Bodies::DEFAULT_CAP), None)));
    let deliver = move |delivery: Delivery| collected.lock().unwrap().extend(delivery.into_batch());
    read(&Inlet { registry: &REGISTRY, bodies: bodies.clone(), deliver: Arc::new(deliver) });
    (std::mem::take(&mut batch.lock().unwrap()), bodies)
}

pub fn observe_paths(paths: &[PathBuf]) -> (Batch, Arc<Bodies>) {
    observe(|inlet| spanwatch_ingest::transport::files::read_paths(paths, inlet).unwrap())
}

/// A moment at which every recording is long over.
pub fn much_later() -> Time {
    Time::from_millis(4_000_000_000_000).unwrap()
}

//! The ways in which real data has misled tools like this one, each with a small input and the
//! right answer.

mod conversations;
mod files;
mod otlp;
mod reused_ids;

use serde_json::Value;
use spanwatch_model::{BodyStore, Session};

use crate::fixtures;
use crate::sandbox::Sandbox;
use crate::screens::{Stage, snapshot_of};
use crate::script::append;

const AT: i64 = 1_750_000_000_000;

fn steps(summary: &Value, list: &str, field: &str) -> Value {
    summary["sessions"][0][list]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step[field].clone())
        .collect()
}

/// Reads bytes in this process, as a file that stays on disk while `check` runs.
fn examine(bytes: impl AsRef<[u8]>, check: impl FnOnce(&Session, &dyn BodyStore, &mut Stage)) {
    let sandbox = Sandbox::new();
    let path = sandbox.home().join("input.jsonl");
    append(&path, bytes);
    let (batch, bodies) = fixtures::observe_paths(&[path]);
    let snapshot = snapshot_of(batch, fixtures::much_later());
    check(
        &snapshot.sessions[0],
        &*bodies,
        &mut Stage::new(snapshot.clone(), bodies.clone(), fixtures::much_later()),
    );
}

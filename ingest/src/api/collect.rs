//! Reading into a batch, for a caller that does not feed the model.

use std::io;
use std::sync::{Arc, Mutex};

use spanwatch_model::{Batch, Key};

use super::delivery::{Delivery, Inlet};
use super::registry::Registry;
use crate::storage::{Bodies, lock};

/// Runs `read`, and returns what it observed about the sessions that are wanted.
pub fn collect_batch(
    registry: &'static Registry,
    bodies: Arc<Bodies>,
    is_wanted: impl Fn(Key) -> bool + Send + Sync + 'static,
    read: impl FnOnce(&Inlet) -> io::Result<()>,
) -> io::Result<Batch> {
    let collected = Arc::new(Mutex::new(Batch::new()));
    let shared = collected.clone();
    let deliver = move |delivery: Delivery| {
        let mut batch = delivery.into_batch();
        batch.retain(|(session, _)| is_wanted(*session));
        lock(&shared).extend(batch);
    };
    read(&Inlet { registry, bodies, deliver: Arc::new(deliver) })?;
    Ok(std::mem::take(&mut lock(&collected)))
}

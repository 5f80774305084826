//! Reads clusters into trees, a batch at a time, so that memory does not grow with their number.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use spanwatch_ingest::api::{Delivery, Inlet, Registry};
use spanwatch_ingest::storage::{Bodies, lock};
use spanwatch_ingest::transport::files::{Order, read_counted};
use spanwatch_model::insight::{Digest, Whereabouts};
use spanwatch_model::{Key, Prices, Time, World};

use super::clusters::Cluster;

/// Clusters that share a file go in one batch up to this many observations, since the file is read
/// for each batch.
const LARGEST_BATCH: u64 = 400_000;

pub(super) fn batches(mut clusters: Vec<&Cluster>) -> Vec<Vec<&Cluster>> {
    clusters.sort_by_key(|cluster| &cluster.whereabouts.files);
    let mut batches: Vec<Vec<&Cluster>> = Vec::new();
    let mut files: BTreeSet<&Path> = BTreeSet::new();
    let mut observations = 0;
    for cluster in clusters {
        let own = cluster.whereabouts.files.iter().map(|file| &**file);
        let shares_a_file = own.clone().any(|file| files.contains(file));
        match batches.last_mut() {
            Some(batch) if shares_a_file && observations < LARGEST_BATCH => batch.push(cluster),
            _ => {
                batches.push(vec![cluster]);
                files.clear();
                observations = 0;
            }
        }
        files.extend(own);
        observations += cluster.observations;
    }
    batches
}

pub(super) fn load(
    batch: &[&Cluster],
    registry: &'static Registry,
    prices: &Prices,
    bodies: Arc<Bodies>,
) -> World {
    let Whereabouts { files, addresses } = batch.iter().map(|it| &*it.whereabouts).collect();
    let world = Arc::new(Mutex::new(World::with_prices(prices.clone())));
    let shared = world.clone();
    let deliver = move |delivery: Delivery| lock(&shared).add(delivery.into_batch(), None);
    let inlet = Inlet::new(registry, bodies, deliver).only(addresses);
    for file in &files {
        read_counted(file, Order::StartFirst, &inlet, |_| {});
    }
    std::mem::take(&mut lock(&world))
}

/// The conversations of each cluster, by its fingerprint.
pub(super) fn digests_by_cluster(
    world: &mut World,
    clusters: &[&Cluster],
    now: Time,
) -> FxHashMap<u64, Vec<Digest>> {
    let mut fingerprints: FxHashMap<Key, u64> = FxHashMap::default();
    let mut digests: FxHashMap<u64, Vec<Digest>> = FxHashMap::default();
    for cluster in clusters {
        let addresses = cluster.whereabouts.addresses.iter();
        fingerprints.extend(addresses.map(|&address| (address, cluster.fingerprint)));
        digests.insert(cluster.fingerprint, Vec::new());
    }
    for session in world.sessions(now).iter().filter(|session| session.is_conversation()) {
        if let Some(fingerprint) = session.keys.iter().find_map(|key| fingerprints.get(key)) {
            digests.entry(*fingerprint).or_default().push(session.digest());
        }
    }
    digests
}

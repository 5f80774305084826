//! Gathers the parts of files into clusters. A cluster is all that has to be read together for its
//! sessions to come out right, and is most often one session.
//!
//! ```text
//! a.jsonl           session a, requests 1 2  ─┐
//! a/agent-1.jsonl   session a, request 3     ─┼─ sessions a and b, where 1 counts once
//! b.jsonl, a fork   session b, requests 1 4  ─┘
//! 17.journal        session a, session c     ─── a's part joins them, and c is a cluster by itself
//! ```

use std::sync::Arc;

use disjoint::DisjointSet;
use rustc_hash::FxHashMap;
use spanwatch_model::insight::Whereabouts;
use spanwatch_model::{Key, hash};

use super::index::{IndexedFile, Part};

pub(super) struct Cluster {
    /// Changes with anything that is read for it.
    pub fingerprint: u64,
    /// Whether its fingerprint can be trusted to.
    pub is_reliable: bool,
    pub observations: u64,
    pub whereabouts: Arc<Whereabouts>,
}

#[derive(Clone, Copy)]
struct Member<'a> {
    file: &'a IndexedFile,
    part: &'a Part,
}

/// Those in which there can be a conversation.
pub(super) fn clusters(files: &[IndexedFile]) -> Vec<Cluster> {
    let mut members = Vec::new();
    for file in files {
        members.extend(file.index.parts.iter().map(|part| Member { file, part }));
    }
    let mut clusters = Vec::new();
    for set in tie(&members).sets() {
        if set.iter().any(|&index| members[index].part.may_converse) {
            clusters.push(Cluster::of(set.iter().map(|&index| members[index])));
        }
    }
    clusters
}

fn tie(members: &[Member<'_>]) -> DisjointSet {
    let mut sets = DisjointSet::with_len(members.len());
    let keys = members.iter().map(|member| 1 + member.part.shares.len()).sum();
    let mut holders: FxHashMap<Key, u32> =
        FxHashMap::with_capacity_and_hasher(keys, Default::default());
    for (index, Member { part, .. }) in members.iter().enumerate() {
        for &key in [&part.address].into_iter().chain(&part.shares).chain(&part.wants) {
            sets.join(index, *holders.entry(key).or_insert(index as u32) as usize);
        }
    }
    for (index, Member { part, .. }) in members.iter().enumerate() {
        for &wanting in part.offers.iter().filter_map(|mark| holders.get(mark)) {
            sets.join(index, wanting as usize);
        }
    }
    tie_twins(members, &mut sets);
    tie_strays(members, &holders, &mut sets);
    sets
}

/// A mark ties its sessions only if more than one library has reported it.
fn tie_twins(members: &[Member<'_>], sets: &mut DisjointSet) {
    let mut reports = Vec::new();
    for (index, Member { part, .. }) in members.iter().enumerate() {
        reports.extend(part.twins.iter().map(|&(mark, library)| (mark, library, index)));
    }
    reports.sort_unstable();
    for same_mark in reports.chunk_by(|a, b| a.0 == b.0) {
        let (_, first_library, first) = same_mark[0];
        if same_mark.iter().any(|&(_, library, _)| library != first_library) {
            for &(_, _, index) in same_mark {
                sets.join(first, index);
            }
        }
    }
}

/// Strays stay with their process only if no session has their trace.
fn tie_strays(members: &[Member<'_>], holders: &FxHashMap<Key, u32>, sets: &mut DisjointSet) {
    let mut has_session = vec![false; members.len()];
    for (index, Member { part, .. }) in members.iter().enumerate() {
        has_session[sets.root_of(index)] |= part.process.is_none();
    }
    let mut homeless = Vec::new();
    for (index, Member { part, .. }) in members.iter().enumerate() {
        if let Some(process) = part.process
            && !has_session[sets.root_of(index)]
        {
            homeless.push((index, holders[&process] as usize));
        }
    }
    for (trace, process) in homeless {
        sets.join(trace, process);
    }
}

impl Cluster {
    fn of<'a>(members: impl Iterator<Item = Member<'a>>) -> Cluster {
        let mut fingerprint: u64 = 0;
        let mut is_reliable = true;
        let mut observations = 0;
        let mut files = Vec::new();
        let mut addresses = Vec::new();
        for member in members {
            // A sum does not depend on the order in which the files were read.
            fingerprint = fingerprint.wrapping_add(member.fingerprint());
            is_reliable &= member.file.is_reliable || member.file.is_growing;
            observations += member.part.observations;
            files.push(member.file.path.clone());
            addresses.push(member.part.address);
        }
        files.sort_unstable();
        files.dedup();
        addresses.sort_unstable();
        addresses.dedup();
        let whereabouts = Arc::new(Whereabouts { files, addresses: addresses.into() });
        Cluster { fingerprint, is_reliable, observations, whereabouts }
    }
}

impl Member<'_> {
    /// A growing segment is only added to, so a part with as many observations is the same.
    fn fingerprint(self) -> u64 {
        let Member { file, part } = self;
        let version = if file.is_growing { 0 } else { file.version.hash };
        let path = hash(file.path.as_os_str().as_encoded_bytes());
        let consulted = file.index.consulted.iter().filter_map(|&(_, text)| text);
        let consulted = consulted.fold(0, u64::wrapping_add);
        let fields = [path, version, consulted, part.address.bits(), part.observations];
        hash(fields.map(u64::to_le_bytes).as_flattened())
    }
}

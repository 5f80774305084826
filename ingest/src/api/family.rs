//! The addresses of one session, as more of them turn out to be its own.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use spanwatch_model::insight::Whereabouts;
use spanwatch_model::{Batch, Key, Observation};

#[derive(Default)]
pub struct Family {
    members: FxHashSet<Key>,
    /// The files that have spoken of a member.
    files: FxHashSet<Arc<Path>>,
    /// The joins among other addresses, in both directions. A subagent's subagent can come first.
    others: FxHashMap<Key, Vec<Key>>,
    /// The files that have spoken of each other address.
    left_out: FxHashMap<Key, Vec<Arc<Path>>>,
    /// What was left out of addresses that have joined since.
    missed: Vec<Whereabouts>,
}

impl Family {
    pub fn new(session: &Whereabouts) -> Family {
        Family {
            members: session.addresses.iter().copied().collect(),
            files: session.files.iter().cloned().collect(),
            ..Family::default()
        }
    }

    pub fn is_in(&self, file: &Path) -> bool {
        self.files.contains(file)
    }

    pub fn has(&self, address: Key) -> bool {
        self.members.contains(&address)
    }

    pub fn note_joins(&mut self, batch: &Batch) {
        for (address, seen) in batch {
            if let Observation::SameSession(other) = seen {
                self.join(*address, *other);
                self.join(*other, *address);
            }
        }
    }

    pub fn note_file(&mut self, batch: &Batch, file: &Arc<Path>) {
        let mut has_member = false;
        for (address, seen) in batch {
            let home = seen.home(*address);
            if self.has(home) {
                has_member = true;
                continue;
            }
            let files = self.left_out.entry(home).or_default();
            if !files.contains(file) {
                files.push(file.clone());
            }
        }
        if has_member {
            self.files.insert(file.clone());
        }
    }

    pub fn take_missed(&mut self) -> Whereabouts {
        std::mem::take(&mut self.missed).iter().collect()
    }

    fn join(&mut self, from: Key, to: Key) {
        if !self.has(from) {
            let joined = self.others.entry(from).or_default();
            if joined.last() != Some(&to) {
                joined.push(to);
            }
            return;
        }
        let mut new = vec![to];
        while let Some(address) = new.pop() {
            self.members.insert(address);
            new.extend(self.others.remove(&address).unwrap_or_default());
            if let Some(files) = self.left_out.remove(&address) {
                self.missed.push(Whereabouts { files, addresses: [address].into() });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use spanwatch_model::Role;

    use super::*;

    #[test]
    fn a_grandchild_that_comes_before_its_parent_belongs_too() {
        let key = |name: &str| Key::new(Role::Session, name);
        let joins = [("grandchild", "child"), ("stranger", "friend"), ("child", "own")];
        let batch = joins.map(|(from, to)| (key(from), Observation::SameSession(key(to))));
        let mut family =
            Family::new(&Whereabouts { files: Vec::new(), addresses: [key("own")].into() });
        family.note_joins(&batch.into());
        assert!(family.has(key("child")) && family.has(key("grandchild")));
        assert!(!family.has(key("stranger")));
    }
}

//! The catalog's rows during one survey: which were of use, and which are new.

use std::sync::Mutex;

use serde::Serialize;
use serde::de::DeserializeOwned;
use spanwatch_ingest::storage::lock;

use crate::catalog::Rows;

pub(super) struct Cache {
    /// Stands for the build and the prices.
    salt: u64,
    unused: Mutex<Rows>,
    added: Mutex<Rows>,
}

impl Cache {
    pub fn new(rows: Rows, salt: u64) -> Cache {
        Cache { salt, unused: Mutex::new(rows), added: Mutex::default() }
    }

    /// A row can be taken once.
    pub fn take<T: DeserializeOwned>(&self, key: u64) -> Option<T> {
        let body = lock(&self.unused).remove(&(key ^ self.salt))?;
        postcard::from_bytes(&body).ok()
    }

    pub fn add(&self, key: u64, value: &impl Serialize) {
        // It fails for a path that is not UTF-8, whose file is then read each time.
        if let Ok(body) = postcard::to_stdvec(value) {
            lock(&self.added).insert(key ^ self.salt, body);
        }
    }

    /// The rows to add, and the keys of those that nothing leads to any more.
    pub fn into_changes(self) -> (Rows, Vec<u64>) {
        let unused = lock(&self.unused).keys().copied().collect();
        (std::mem::take(&mut lock(&self.added)), unused)
    }
}

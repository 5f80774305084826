//! Where to find what is not in memory, by the keys of its session.
//!
//! A server can have millions of sessions, so this is a temporary database. SQLite keeps a few
//! megabytes of it in memory, and the rest in a file that has no name.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use rusqlite::Connection;
use spanwatch_model::Key;
use spanwatch_model::insight::Whereabouts;

const SCHEMA: &str = "
    PRAGMA journal_mode = MEMORY;
    CREATE TABLE places (id INTEGER PRIMARY KEY, was_evicted INTEGER, files BLOB, addresses BLOB);
    CREATE TABLE keys (key INTEGER, place INTEGER, PRIMARY KEY (key, place)) WITHOUT ROWID;";

#[derive(Default)]
pub struct Directory {
    /// None until something is added.
    connection: Option<Connection>,
}

/// Why part of a session may be missing from memory.
#[derive(Clone, Copy, PartialEq)]
pub enum Absence {
    Evicted,
    /// It was written before the viewer started.
    NeverRead,
}

impl Directory {
    pub fn add<'a>(
        &mut self,
        places: impl Iterator<Item = &'a Whereabouts>,
        absence: Absence,
    ) -> rusqlite::Result<()> {
        if self.connection.is_none() {
            let connection = Connection::open("")?;
            connection.execute_batch(SCHEMA)?;
            self.connection = Some(connection);
        }
        let transaction = self.connection.as_mut().expect("it was just opened").transaction()?;
        {
            let mut add_place = transaction.prepare("INSERT INTO places VALUES (NULL, ?, ?, ?)")?;
            let mut add_key = transaction.prepare("INSERT OR IGNORE INTO keys VALUES (?, ?)")?;
            for Whereabouts { files, addresses } in places {
                let files: Vec<&[u8]> = files.iter().map(|it| it.as_os_str().as_bytes()).collect();
                let was_evicted = absence == Absence::Evicted;
                let id = add_place.insert((was_evicted, encode(&files), encode(&addresses[..])))?;
                for address in addresses.iter() {
                    add_key.execute((address.bits() as i64, id))?;
                }
            }
        }
        transaction.commit()
    }

    /// What to read for a session with these keys, and for those that it leads to. They are
    /// then taken to be in memory. `has_read` says whether a file has given it facts already.
    pub fn take(
        &mut self,
        keys: impl Iterator<Item = Key>,
        has_read: impl Fn(&Path) -> bool,
    ) -> rusqlite::Result<Whereabouts> {
        let Some(connection) = &self.connection else { return Ok(Whereabouts::default()) };
        let mut take = connection.prepare(
            "DELETE FROM places WHERE id IN (SELECT place FROM keys WHERE key = ?)
             RETURNING was_evicted, files, addresses, id",
        )?;
        let mut unlist = connection.prepare("DELETE FROM keys WHERE key = ? AND place = ?")?;
        let mut files: BTreeSet<Arc<Path>> = BTreeSet::new();
        let mut addresses: BTreeSet<Key> = BTreeSet::new();
        let mut wanted: Vec<Key> = keys.collect();
        while let Some(key) = wanted.pop() {
            let mut rows = take.query([key.bits() as i64])?;
            while let Some(row) = rows.next()? {
                let was_evicted: bool = row.get(0)?;
                for name in decode::<Vec<u8>>(row.get(1)?) {
                    let path = Path::new(OsStr::from_bytes(&name));
                    if was_evicted || !has_read(path) {
                        files.insert(path.into());
                    }
                }
                let place: i64 = row.get(3)?;
                for address in decode::<Key>(row.get(2)?) {
                    unlist.execute((address.bits() as i64, place))?;
                    if addresses.insert(address) {
                        wanted.push(address);
                    }
                }
            }
        }
        Ok(Whereabouts {
            files: files.into_iter().collect(),
            addresses: addresses.into_iter().collect(),
        })
    }
}

fn encode<T: serde::Serialize>(items: &[T]) -> Vec<u8> {
    postcard::to_stdvec(items).expect("keys and bytes can always be written")
}

fn decode<T: serde::de::DeserializeOwned>(bytes: Vec<u8>) -> Vec<T> {
    postcard::from_bytes(&bytes).unwrap_or_default()
}

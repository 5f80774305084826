//! Where to find what is not in memory, by the keys of its session.
//!
//! A server can have millions of sessions, so this is a temporary database. SQLite keeps a few
//! megabytes of it in memory, and the rest in a file that has no name.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rusqlite::{Connection, Row};
use rustc_hash::FxHashSet;
use spanwatch_model::Key;
use spanwatch_model::insight::Whereabouts;

const SCHEMA: &str = "
    PRAGMA journal_mode = MEMORY;
    CREATE TABLE places (id INTEGER PRIMARY KEY, was_evicted INTEGER, files BLOB, addresses BLOB);
    CREATE TABLE keys (key INTEGER, place INTEGER, PRIMARY KEY (key, place)) WITHOUT ROWID;";

/// A transaction keeps a copy of each page that it changes in memory, and keys fall on any page.
const PLACES_AT_ONCE: usize = 100;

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

struct Place {
    was_evicted: bool,
    whereabouts: Whereabouts,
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
        let connection = self.connection.as_mut().expect("it was just opened");
        for some in Vec::from_iter(places).chunks(PLACES_AT_ONCE) {
            let transaction = connection.transaction()?;
            insert(some, absence, &transaction)?;
            transaction.commit()?;
        }
        Ok(())
    }

    /// What to read for a session with these keys, and for those that it leads to. They are
    /// then taken to be in memory. `has_read` says whether a file has given it facts already.
    pub fn take(
        &mut self,
        keys: impl Iterator<Item = Key>,
        has_read: impl Fn(&Path) -> bool,
    ) -> rusqlite::Result<Whereabouts> {
        let Some(connection) = &self.connection else { return Ok(Whereabouts::default()) };
        let mut places = places_of(keys, connection)?;
        let mut remove_place = connection.prepare("DELETE FROM places WHERE id = ?")?;
        let mut remove_key = connection.prepare("DELETE FROM keys WHERE key = ? AND place = ?")?;
        for (&id, place) in &mut places {
            remove_place.execute([id])?;
            for address in place.whereabouts.addresses.iter() {
                remove_key.execute((address.bits() as i64, id))?;
            }
            if !place.was_evicted {
                place.whereabouts.files.retain(|file| !has_read(file));
            }
        }
        Ok(places.values().map(|place| &place.whereabouts).collect())
    }

    /// All that is listed for these keys and those that they lead to. It stays listed.
    pub fn get(&self, keys: impl Iterator<Item = Key>) -> rusqlite::Result<Whereabouts> {
        let Some(connection) = &self.connection else { return Ok(Whereabouts::default()) };
        Ok(places_of(keys, connection)?.values().map(|place| &place.whereabouts).collect())
    }
}

fn insert(
    places: &[&Whereabouts],
    absence: Absence,
    connection: &Connection,
) -> rusqlite::Result<()> {
    let mut add_place = connection.prepare("INSERT INTO places VALUES (NULL, ?, ?, ?)")?;
    let mut add_key = connection.prepare("INSERT OR IGNORE INTO keys VALUES (?, ?)")?;
    for Whereabouts { files, addresses } in places {
        let files: Vec<&[u8]> = files.iter().map(|it| it.as_os_str().as_bytes()).collect();
        let was_evicted = absence == Absence::Evicted;
        let id = add_place.insert((was_evicted, encode(&files), encode(&addresses[..])))?;
        for address in addresses.iter() {
            add_key.execute((address.bits() as i64, id))?;
        }
    }
    Ok(())
}

/// Those with any of these keys, and those that share a key with one of them. They are by id.
fn places_of(
    keys: impl Iterator<Item = Key>,
    connection: &Connection,
) -> rusqlite::Result<BTreeMap<i64, Place>> {
    let mut ids_of = connection.prepare("SELECT place FROM keys WHERE key = ?")?;
    let mut place_of =
        connection.prepare("SELECT was_evicted, files, addresses FROM places WHERE id = ?")?;
    let mut places = BTreeMap::new();
    let mut wanted: Vec<Key> = keys.collect();
    let mut seen: FxHashSet<Key> = wanted.iter().copied().collect();
    while let Some(key) = wanted.pop() {
        for id in ids_of.query_map([key.bits() as i64], |row| row.get(0))? {
            if let Entry::Vacant(entry) = places.entry(id?) {
                let place = place_of.query_row([entry.key()], Place::in_row)?;
                let addresses = place.whereabouts.addresses.iter();
                wanted.extend(addresses.filter(|&&address| seen.insert(address)));
                entry.insert(place);
            }
        }
    }
    Ok(places)
}

impl Place {
    fn in_row(row: &Row<'_>) -> rusqlite::Result<Place> {
        let names: Vec<Vec<u8>> = decode(row.get(1)?);
        let files = names.iter().map(|name| Path::new(OsStr::from_bytes(name)).into()).collect();
        let addresses = decode(row.get(2)?).into();
        Ok(Place { was_evicted: row.get(0)?, whereabouts: Whereabouts { files, addresses } })
    }
}

fn encode<T: serde::Serialize>(items: &[T]) -> Vec<u8> {
    postcard::to_stdvec(items).expect("keys and bytes can always be written")
}

fn decode<T: serde::de::DeserializeOwned>(bytes: Vec<u8>) -> Vec<T> {
    postcard::from_bytes(&bytes).unwrap_or_default()
}

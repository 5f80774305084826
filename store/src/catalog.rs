//! The catalog: results that took long to work out, each under a hash of all that it came from.
//!
//! A row is never changed, and whatever would change its value changes its key. So none can be
//! stale, and processes need no agreement about which rows there are.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};
use rustc_hash::FxHashMap;
use spanwatch_model::hash;

/// Another process's write takes well under this, and doing without costs only time.
const LOCK_WAIT: Duration = Duration::from_millis(500);
/// Every row has its own checksum, so a crash need not be waited out with `fsync`.
const SETTINGS: &str = "PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;";
const SCHEMA: &str =
    "CREATE TABLE IF NOT EXISTS rows (key INTEGER PRIMARY KEY, sum INTEGER, body BLOB)";

pub type Rows = FxHashMap<u64, Vec<u8>>;

/// Tells a catalog from the one that is made after it has been removed. What was worked out before
/// `forget` must not go into the next one.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Edition(i32);

pub enum Catalog {
    OnDisk(PathBuf),
    InMemory(Rows),
}

#[derive(Debug, thiserror::Error)]
pub enum CatalogError {
    #[error(transparent)]
    File(#[from] io::Error),
    #[error(transparent)]
    Database(#[from] rusqlite::Error),
}

impl Catalog {
    pub fn in_memory() -> Catalog {
        Catalog::InMemory(Rows::default())
    }

    /// Leaves no trace of what the catalog at `path` held.
    pub fn remove(path: &Path) -> io::Result<()> {
        let mut rollback_journal = path.as_os_str().to_owned();
        rollback_journal.push("-journal");
        for file in [path, rollback_journal.as_ref()] {
            match fs::remove_file(file) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    pub fn exists(&self) -> bool {
        match self {
            Catalog::InMemory(_) => true,
            Catalog::OnDisk(path) => path.exists(),
        }
    }

    /// Every sound row. A damaged file is made again, and so has none.
    pub fn rows(&self) -> Result<(Rows, Edition), CatalogError> {
        match self {
            Catalog::InMemory(rows) => Ok((rows.clone(), Edition::default())),
            Catalog::OnDisk(path) => match read(path) {
                Err(error) if error.is_damage() => {
                    log::warn!("the catalog is damaged, and is made again: {error}");
                    Catalog::remove(path)?;
                    read(path)
                }
                rows => rows,
            },
        }
    }

    /// Does nothing if the catalog has been removed since `edition` was read.
    pub fn update(
        &mut self,
        edition: Edition,
        added: Rows,
        removed: &[u64],
    ) -> Result<(), CatalogError> {
        match self {
            Catalog::InMemory(rows) => {
                for key in removed {
                    rows.remove(key);
                }
                rows.extend(added);
                Ok(())
            }
            Catalog::OnDisk(_) if added.is_empty() && removed.is_empty() => Ok(()),
            Catalog::OnDisk(path) => match write(path, edition, &added, removed) {
                Err(_) if !path.exists() => Ok(()),
                Err(error) if error.is_damage() => Ok(Catalog::remove(path)?),
                written => written,
            },
        }
    }
}

impl CatalogError {
    /// Whether another process has the catalog just now.
    pub fn is_busy(&self) -> bool {
        self.code() == Some(ErrorCode::DatabaseBusy)
    }

    /// A changed schema or a value of the wrong type is damage too.
    fn is_damage(&self) -> bool {
        use ErrorCode::{DatabaseCorrupt, NotADatabase, Unknown};
        matches!(self, CatalogError::Database(_))
            && matches!(self.code(), None | Some(DatabaseCorrupt | NotADatabase | Unknown))
    }

    fn code(&self) -> Option<ErrorCode> {
        match self {
            CatalogError::Database(error) => error.sqlite_error_code(),
            CatalogError::File(_) => None,
        }
    }
}

/// Makes the catalog if there is none.
fn read(path: &Path) -> Result<(Rows, Edition), CatalogError> {
    // It has titles and folders. SQLite gives its own files the mode of this one.
    if !path.exists() {
        DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
        OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
    }
    let mut connection = open(path)?;
    if edition_of(&connection)? == Edition::default() {
        set_up(&mut connection)?;
    }
    let mut rows = Rows::default();
    let mut statement = connection.prepare("SELECT key, sum, body FROM rows")?;
    let mut found = statement.query([])?;
    while let Some(row) = found.next()? {
        let key = row.get::<_, i64>(0)? as u64;
        let body: Vec<u8> = row.get(2)?;
        if row.get::<_, i64>(1)? == checksum(key, &body) {
            rows.insert(key, body);
        }
    }
    Ok((rows, edition_of(&connection)?))
}

fn set_up(connection: &mut Connection) -> rusqlite::Result<()> {
    connection.pragma_update(None, "auto_vacuum", "FULL")?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another process may have been first.
    if edition_of(&transaction)? == Edition::default() {
        transaction.execute_batch(SCHEMA)?;
        transaction.pragma_update(None, "user_version", fastrand::i32(1..))?;
    }
    transaction.commit()
}

fn edition_of(connection: &Connection) -> rusqlite::Result<Edition> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0)).map(Edition)
}

fn write(path: &Path, edition: Edition, added: &Rows, removed: &[u64]) -> Result<(), CatalogError> {
    let mut connection = open(path)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if edition_of(&transaction)? != edition {
        return Ok(());
    }
    {
        let mut delete = transaction.prepare("DELETE FROM rows WHERE key = ?")?;
        for &key in removed {
            delete.execute([key as i64])?;
        }
        let mut insert = transaction.prepare("INSERT OR REPLACE INTO rows VALUES (?, ?, ?)")?;
        for (&key, body) in added {
            insert.execute((key as i64, checksum(key, body), body))?;
        }
    }
    Ok(transaction.commit()?)
}

/// It never makes the file, which SQLite would let others read.
fn open(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(LOCK_WAIT)?;
    connection.execute_batch(SETTINGS)?;
    Ok(connection)
}

fn checksum(key: u64, body: &[u8]) -> i64 {
    (hash(body) ^ key) as i64
}

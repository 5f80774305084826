//! SQLite databases that another program is writing. They are never written to, and their writer
//! never waits for us.
//!
//! A producer declares a [`DatabaseFormat`] and lists it in the registry. Opening, noticing
//! changes, retrying and explaining what went wrong all happen here.

mod progress;

use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, Params, Row};
use rustix::fs::OFlags;
use serde_json::Value;

use self::progress::Progress;
use crate::api::{Change, DatabaseFormat, Document, Lookup, Origin, Sink};
use crate::storage::bodies::open_regular;
use crate::wire::json::{Object, Raw};

const MAGIC: &[u8] = b"SQLite format 3\0";
/// A path in a `file:` URI keeps only its letters, digits and slashes.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/');
/// Other files are followed on the same thread, so a lock is hardly waited for. The next poll tries
/// again.
const LOCK_WAIT: Duration = Duration::from_millis(40);
/// A commit becomes visible a little after its bytes reach the log, so the connection is kept to
/// watch for it. It is not kept for good, because a writer that exits cannot fold its log into the
/// database while a reader is connected.
const LINGER: Duration = Duration::from_secs(2);
/// A database that is being created or recovered is unreadable for a moment, which is not worth a
/// message.
const GRACE: Duration = Duration::from_secs(1);
/// How often a database is read at once, if its writer gets in the way.
const ATTEMPTS: usize = 4;
/// A command that has begun to read would give a wrong total, so it waits about five seconds.
const ATTEMPTS_MIDWAY: usize = 125;

/// In a database that was found and not named, sessions that were last active before this are left
/// alone.
pub const RECENT: Duration = Duration::from_secs(30 * 60);

struct Database {
    origin: Origin,
    lookup: &'static dyn Lookup,
    path: PathBuf,
    /// None until the tables of a known format exist.
    progress: Option<Progress>,
    /// For any commit since the sessions were listed.
    watch: Option<Watch>,
    /// Whether the last read left some that can be read at once.
    has_more: bool,
    /// Since when reading has failed for a reason that can pass.
    failing: Option<Instant>,
    /// What the user has been told, so that it is said once.
    said: Vec<String>,
}

struct Watch {
    connection: Connection,
    data_version: i64,
    since: Instant,
}

/// The write-ahead log beside a database.
#[derive(Clone, Copy, PartialEq)]
enum Log {
    None,
    /// It has the `-shm` file through which a writer and its readers share it.
    Shared,
    /// It has no `-shm` file, as when the database and its log were copied.
    Copied,
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("the database is locked by the program that writes it")]
    Locked,
    #[error("the database kept changing while it was read, so some of it may be missing")]
    Changing,
    #[error("the database is only half created: its tables are not there yet")]
    HalfCreated,
    #[error("the database is damaged, or was copied without its -wal file: {0}")]
    Damaged(rusqlite::Error),
    #[error("the database is half created, or its tables have changed: {0}")]
    Schema(String),
    #[error("the database cannot be read: {0}")]
    Other(rusqlite::Error),
}

/// Accepts a database of a known format, and one that cannot be told yet.
pub fn open(
    origin: &Origin,
    head: &[u8],
    lookup: &'static dyn Lookup,
) -> Option<Box<dyn Document>> {
    if !head.starts_with(MAGIC) {
        return None;
    }
    // SQLite keeps the log beside the file that a link leads to.
    let path = origin.path.as_ref()?.canonicalize().ok()?;
    // What goes wrong here is met again, and reported, when the database is read.
    let tables =
        connect(&path).and_then(|connection| Ok(table_names(&connection)?)).unwrap_or_default();
    if !tables.is_empty() && lookup.database_format(&tables).is_none() {
        return None;
    }
    Some(Box::new(Database {
        origin: origin.clone(),
        lookup,
        path,
        progress: None,
        watch: None,
        has_more: false,
        failing: None,
        said: Vec::new(),
    }))
}

/// Runs a query and hands over each row as a JSON object, which is also the raw record of the facts
/// made from it. With `SELECT *`, a column that an older or newer schema lacks costs only its
/// field. Blobs are left out.
pub fn each_row(
    database: &Connection,
    query: &str,
    parameters: impl Params,
    out: &mut Sink<'_>,
    mut read: impl FnMut(&Object<'_>, &mut Sink<'_>),
) -> rusqlite::Result<()> {
    let mut statement = database.prepare(query)?;
    let mut rows = statement.query(parameters)?;
    while let Some(row) = rows.next()? {
        let json = row_json(row)?;
        out.with_record(&json, |out| read(&Raw::of(&json).object(), out));
    }
    Ok(())
}

/// The write-ahead log of a file that is named like a database. Most commits change only the log.
pub fn log_of(path: &Path) -> Option<PathBuf> {
    let extension = path.extension()?;
    if !["db", "sqlite", "sqlite3"].iter().any(|known| extension == *known) {
        return None;
    }
    // SQLite keeps the log beside the file that a link leads to.
    Some(beside(&path.canonicalize().ok()?, "-wal"))
}

/// The database that a write-ahead log belongs to.
pub fn owner_of_log(path: &Path) -> Option<PathBuf> {
    Some(path.with_extension(path.extension()?.to_str()?.strip_suffix("-wal")?))
}

impl Document for Database {
    fn read(&mut self, change: Change, out: &mut Sink<'_>) {
        if change == Change::Removed {
            self.progress = None;
            self.watch = None;
            self.has_more = false;
            self.failing = None;
            return;
        }
        if change == Change::Written || self.failing.is_some() || self.has_new_commit() {
            self.watch = None;
            if let Some(progress) = &mut self.progress {
                progress.is_listed = false;
            }
        } else if !self.has_more {
            self.watch.take_if(|watch| watch.since.elapsed() > LINGER);
            return;
        }
        match self.read_undisturbed(out) {
            Ok(()) => self.failing = None,
            Err(problem) => self.failed(&problem, out),
        }
    }

    fn needs_polling(&self) -> bool {
        self.watch.is_some() || self.failing.is_some()
    }

    fn unread(&self, len: u64) -> u64 {
        match &self.progress {
            Some(progress) if self.has_more => progress.unread_share_of(len).max(1),
            _ => 0,
        }
    }
}

impl Database {
    fn has_new_commit(&self) -> bool {
        self.watch
            .as_ref()
            .is_some_and(|watch| data_version(&watch.connection).ok() != Some(watch.data_version))
    }

    /// Unless it has a shared log, a database is read with no lock. A commit can then tear what is
    /// read, which may look like damage or just lack rows.
    fn read_undisturbed(&mut self, out: &mut Sink<'_>) -> Result<(), Problem> {
        let said = self.said.len();
        let mut attempts = 0;
        loop {
            attempts += 1;
            let is_unguarded = Log::of(&self.path) != Log::Shared;
            let before = last_write(&self.path);
            let start = if is_unguarded { self.progress.clone() } else { None };
            let read = self.read_tables(out);
            if matches!(read, Err(Problem::Locked)) {
                if attempts >= self.attempts_at_a_lock() {
                    return read;
                }
                std::thread::sleep(LOCK_WAIT);
            } else if !is_unguarded || last_write(&self.path) == before {
                return read;
            } else if attempts >= ATTEMPTS {
                return Err(Problem::Changing);
            } else {
                out.take_back_all();
                self.said.truncate(said);
                self.progress = start;
            }
        }
    }

    /// One that was found is polled, like one that has failed before. Any other may be read only
    /// this once.
    fn attempts_at_a_lock(&self) -> usize {
        if self.origin.discovered || self.failing.is_some() {
            1
        } else if self.is_midway() {
            ATTEMPTS_MIDWAY
        } else {
            ATTEMPTS
        }
    }

    fn is_midway(&self) -> bool {
        self.progress.as_ref().is_some_and(Progress::has_unread)
    }

    fn read_tables(&mut self, out: &mut Sink<'_>) -> Result<(), Problem> {
        self.has_more = false;
        // A new connection each time follows a file that was replaced, or a log that came or went.
        let connection = connect(&self.path)?;
        let data_version = data_version(&connection)?;
        let format = match &self.progress {
            Some(progress) => progress.format,
            None => self
                .lookup
                .database_format(&table_names(&connection)?)
                .ok_or(Problem::HalfCreated)?,
        };
        if let Some(warning) = newer_than_known(format, &connection)
            && self.say_once(&warning, out)
        {
            out.pass_over(warning);
        }
        let progress = self.progress.get_or_insert_with(|| Progress::new(format, &self.origin));
        let was_listed = progress.is_listed;
        if !was_listed {
            progress.list(&connection, out)?;
        }
        let read = progress.read_some(&connection, out);
        self.has_more = progress.has_unread() && !matches!(read, Err(Problem::Locked));
        if !was_listed {
            self.watch = Some(Watch { connection, data_version, since: Instant::now() });
        }
        read
    }

    fn failed(&mut self, problem: &Problem, out: &mut Sink<'_>) {
        let is_lasting = self.failing.get_or_insert_with(Instant::now).elapsed() > GRACE;
        if self.origin.discovered && !is_lasting {
            return;
        }
        let mut message = problem.to_string();
        if self.is_midway() && !self.has_more {
            message += ", so some of its sessions have not been read";
        }
        if self.say_once(&message, out) {
            out.damaged(message);
        }
        // Only a lock can pass while the file stays as it is, so nothing else is tried again.
        if is_lasting && !matches!(problem, Problem::Locked) {
            self.failing = None;
        }
    }

    /// Returns whether the message is new.
    fn say_once(&mut self, message: &str, out: &mut Sink<'_>) -> bool {
        if self.said.iter().any(|said| said == message) {
            return false;
        }
        out.notice(format!("{}: {message}.", self.path.display()));
        self.said.push(message.to_owned());
        true
    }
}

impl From<rusqlite::Error> for Problem {
    fn from(error: rusqlite::Error) -> Problem {
        let text = error.to_string();
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Problem::Locked,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Problem::Damaged(error),
            // The rest of the message is our own query.
            _ if text.starts_with("no such ") => {
                Problem::Schema(text.split(" in ").next().unwrap_or(&text).into())
            }
            _ => Problem::Other(error),
        }
    }
}

impl Log {
    fn of(database: &Path) -> Log {
        if !beside(database, "-wal").exists() {
            Log::None
        } else if beside(database, "-shm").exists() {
            Log::Shared
        } else {
            Log::Copied
        }
    }
}

pub fn connect(path: &Path) -> Result<Connection, Problem> {
    let log = Log::of(path);
    let options = match log {
        Log::Shared => "mode=ro&readonly_shm=1",
        // An ordinary reader would leave a -shm file. With no locks it can claim the database, and
        // index the log in memory.
        Log::Copied => "mode=ro&vfs=unix-none",
        Log::None if is_mid_commit(path) => return Err(Problem::Locked),
        // With no log the file is all there is. An ordinary reader would leave -wal and -shm files
        // beside it, or, with a rollback journal, take a lock that makes the writer wait.
        Log::None => "immutable=1",
    };
    let escaped = percent_encode(path.as_os_str().as_bytes(), ESCAPED);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
        | OpenFlags::SQLITE_OPEN_URI
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(format!("file:{escaped}?{options}"), flags)?;
    // The last connection would otherwise try to fold the log into the database, and delete it.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    if log == Log::Copied {
        connection.pragma_update(None, "locking_mode", "exclusive")?;
    }
    connection.busy_timeout(LOCK_WAIT)?;
    connection.pragma_update(None, "trusted_schema", false)?;
    Ok(connection)
}

/// A rollback journal gets its header just before the database is overwritten, and loses it when
/// the commit is done.
fn is_mid_commit(path: &Path) -> bool {
    let mut first = [0];
    let journal = open_regular(&beside(path, "-journal"), OFlags::empty());
    journal.and_then(|mut journal| journal.read_exact(&mut first)).is_ok() && first != [0]
}

/// With the size that it left.
fn last_write(path: &Path) -> Option<(SystemTime, u64)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub fn table_names(database: &Connection) -> rusqlite::Result<Vec<String>> {
    database
        .prepare("SELECT name FROM sqlite_schema WHERE type = 'table'")?
        .query_map([], |row| row.get(0))?
        .collect()
}

fn data_version(database: &Connection) -> rusqlite::Result<i64> {
    database.pragma_query_value(None, "data_version", |row| row.get(0))
}

fn newer_than_known(format: &DatabaseFormat, database: &Connection) -> Option<String> {
    let (query, known) = format.version?;
    let found: i64 = database.query_row(query, [], |row| row.get(0)).ok()?;
    if found <= known {
        return None;
    }
    Some(format!(
        "{} schema version {found} is newer than {known}, the last known, \
         and is read as far as possible",
        format.producer
    ))
}

fn row_json(row: &Row<'_>) -> rusqlite::Result<String> {
    let mut members = serde_json::Map::new();
    for (index, name) in row.as_ref().column_names().enumerate() {
        let value = match row.get_ref(index)? {
            ValueRef::Null | ValueRef::Blob(_) => continue,
            ValueRef::Integer(number) => Value::from(number),
            ValueRef::Real(number) => Value::from(number),
            ValueRef::Text(text) => Value::from(String::from_utf8_lossy(text)),
        };
        members.insert(name.to_owned(), value);
    }
    Ok(Value::Object(members).to_string())
}

//! Generation F: `record.sqlite`. Its format's name changes often and its columns do not, so only
//! the columns count.

use std::io;
use std::path::Path;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Params};
use rustc_hash::FxHashMap;
use spanwatch_model::RunState;

use super::store::{Owner, Slot, Store, StoredRun, objects};
use crate::api::Inlet;
use crate::formats::evals::niceeval::invocation::{self, Invocation, Status};
use crate::transport::files::{Confined, Saved, head};
use crate::transport::sqlite;
use crate::wire::json::{Raw, parse_time};

pub const FILE: &str = "record.sqlite";
const METADATA: &str = "record_metadata";
/// Stands for a payload that was too large for its row.
const SPILLED: &str = "attachment-payload";

pub struct Database<'a> {
    connection: Connection,
    /// What every table's name begins with.
    prefix: String,
    format: String,
    tables: Vec<String>,
    files: &'a Confined,
    path: &'a Path,
    inlet: &'a Inlet,
}

#[derive(Debug, thiserror::Error)]
enum OpenError {
    #[error(transparent)]
    Path(#[from] io::Error),
    #[error(transparent)]
    Sqlite(#[from] sqlite::Problem),
    #[error("the database has none of niceeval's tables")]
    Foreign,
}

fn is_sqlite(path: &Path) -> bool {
    head(path).starts_with("SQLite format 3\0")
}

pub fn is_record(path: &Path) -> bool {
    let tables = || sqlite::table_names(&sqlite::connect(path).ok()?).ok();
    is_sqlite(path) && tables().is_some_and(|tables| prefix(&tables).is_some())
}

/// It becomes part of each query, so it must be a plain name.
fn prefix(tables: &[String]) -> Option<&str> {
    let prefix = tables.iter().find_map(|table| table.strip_suffix(METADATA))?;
    prefix.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_').then_some(prefix)
}

impl<'a> Database<'a> {
    /// None where there is no such file. One that cannot be read is reported.
    pub fn open(files: &'a Confined, path: &'a Path, inlet: &'a Inlet) -> Option<Database<'a>> {
        if !(is_sqlite(path) || (path.ends_with(FILE) && path.is_file())) {
            return None;
        }
        match Database::connect(files, path, inlet) {
            Ok(database) => Some(database),
            Err(error) => {
                files.damaged(path, &error.to_string(), inlet);
                None
            }
        }
    }

    fn connect(files: &'a Confined, path: &'a Path, inlet: &'a Inlet) -> Result<Self, OpenError> {
        let connection = sqlite::connect(&files.resolve(path)?)?;
        let tables = sqlite::table_names(&connection).map_err(sqlite::Problem::from)?;
        let prefix = prefix(&tables).ok_or(OpenError::Foreign)?.to_owned();
        let query = format!("SELECT format FROM {prefix}{METADATA}");
        let format =
            connection.query_row(&query, [], |row| row.get(0)).unwrap_or("unnamed".to_owned());
        Ok(Database { connection, prefix, format, tables, files, path, inlet })
    }

    /// Those that are active. A run's own row says if it was interrupted.
    pub fn invocations(&self) -> Vec<Invocation> {
        let query = "SELECT owner_pid, heartbeat_at, active_projection FROM @invocation_sessions
            WHERE state IN ('active', 'recovering')";
        // The older formats have no such table.
        let rows = self.query::<3>(query, []).unwrap_or_default();
        let mut invocations = Vec::new();
        for row in rows {
            let [pid, heartbeat, projection] =
                row.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            let heartbeat = parse_time(&heartbeat);
            invocations.push(Invocation {
                id: format!("process {pid}"),
                started: None,
                status: Status::Active { pid: pid.parse().ok(), heartbeat },
                experiments: invocation::experiments(Raw::of(&projection).get("experiments")),
            });
        }
        invocations
    }

    /// `@` in the query stands for the prefix. Payloads are blobs, so every column is read as
    /// bytes.
    fn query<const N: usize>(
        &self,
        query: &str,
        parameters: impl Params,
    ) -> rusqlite::Result<Vec<[Vec<u8>; N]>> {
        let bytes = |value: ValueRef<'_>| match value {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.to_vec(),
            ValueRef::Integer(number) => number.to_string().into(),
            ValueRef::Null | ValueRef::Real(_) => Vec::new(),
        };
        let mut statement = self.connection.prepare(&query.replace('@', &self.prefix))?;
        let columns = |row: &rusqlite::Row<'_>| {
            Ok(std::array::from_fn(|i| row.get_ref(i).map(bytes).unwrap_or_default()))
        };
        statement.query_map(parameters, columns)?.collect()
    }

    /// [`Database::query`] as text. A failure is reported with the format's name, and gives no
    /// rows.
    fn rows<const N: usize>(&self, query: &str, parameters: impl Params) -> Vec<[String; N]> {
        let rows = self.query::<N>(query, parameters).unwrap_or_else(|error| {
            let reason =
                format!("{} (its format is `{:.80}`)", sqlite::Problem::from(error), self.format);
            self.files.damaged(self.path, &reason, self.inlet);
            Vec::new()
        });
        rows.into_iter()
            .map(|row| row.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
            .collect()
    }

    fn has_table(&self, name: &str) -> bool {
        self.tables.contains(&format!("{}{name}", self.prefix))
    }

    /// The attempts that a run has published so far. From release 0.15 on, that happens as each one
    /// ends.
    fn published(&self, run: &str) -> Vec<Slot> {
        let query = "SELECT s.eval_id, s.attempt_ordinal,
                b.origin_run_id, b.attempt_id, a.attempt_locator, a.core_payload
            FROM @run_expected_slots s
            JOIN @run_slot_bindings b ON b.target_run_id = s.run_id AND b.slot_id = s.slot_id
            LEFT JOIN @attempts a
                ON a.origin_run_id = b.origin_run_id AND a.attempt_id = b.attempt_id
            WHERE s.run_id = ?1 ORDER BY s.eval_id, s.attempt_ordinal";
        let rows = self.rows(query, [run]).into_iter();
        rows.map(|[eval, ordinal, rest @ ..]: [String; 6]| {
            slot(Some(eval), ordinal.parse().ok(), rest)
        })
        .collect()
    }

    /// The attempts of a sealed run, by its own document.
    fn members(&self, run: &str, document: &Saved) -> Vec<Slot> {
        let query = "SELECT m.slot_id,
                m.origin_run_id, m.attempt_id, a.attempt_locator, a.core_payload
            FROM @members m
            JOIN @attempts a ON a.origin_run_id = m.origin_run_id AND a.attempt_id = m.attempt_id
            WHERE m.target_run_id = ?1 ORDER BY m.slot_id";
        let planned = objects(document.object().get("expectedSlots"));
        let planned: FxHashMap<_, _> =
            planned.iter().map(|slot| (slot.get("slotId").text(), slot)).collect();
        let read = |[id, rest @ ..]: [String; 5]| {
            let plan =
                |name| planned.get(id.as_str()).map(|slot| slot.get(name)).unwrap_or_default();
            slot(plan("evalId").str().map(String::from), plan("attemptOrdinal").parse(), rest)
        };
        self.rows(query, [run]).into_iter().map(read).collect()
    }

    fn document(&self, run: &str) -> Saved {
        match self.rows("SELECT core_payload FROM @runs WHERE run_id = ?1", [run]).pop() {
            Some([own]) if !own.is_empty() => own.into(),
            _ => self.published_document(run).unwrap_or_default().into(),
        }
    }

    /// A run that is not sealed has its document only inside what its attempts published.
    fn published_document(&self, run: &str) -> Option<String> {
        if !self.has_table("attempt_publications") {
            return None;
        }
        let query = "SELECT closure_payload FROM @attempt_publications WHERE origin_run_id = ?1
            ORDER BY published_revision DESC LIMIT 1";
        let [closure] = self.rows(query, [run]).pop()?;
        Raw::of(&closure).get("originRun").json().map(str::to_owned)
    }

    /// An attachment's id and payload.
    fn attachment(&self, owner: &Owner, family: &str) -> Option<[String; 2]> {
        let query = "SELECT attachment_id, canonical_payload FROM @attachments
            WHERE owner_run_id = ?1 AND owner_attempt_id IS ?2 AND family = ?3";
        self.rows(query, (&owner.run, &owner.attempt, format!("niceeval.{family}"))).pop()
    }

    /// Chunks can end inside a character, so they are joined as bytes.
    fn joined(&self, attachment: &str, handle: &str) -> Option<String> {
        let query =
            "SELECT k.bytes FROM @contents c JOIN @content_chunks k ON k.content_id = c.content_id
            WHERE c.attachment_id = ?1 AND c.logical_handle = ?2 ORDER BY k.ordinal";
        match self.query::<1>(query, [attachment, handle]) {
            Ok(chunks) => {
                Some(String::from_utf8_lossy(&chunks.as_flattened().concat()).into_owned())
            }
            Err(error) => {
                log::warn!("cannot read a text from {}: {error}", self.path.display());
                None
            }
        }
    }
}

/// The last argument is the columns that both queries for slots end with.
fn slot(
    eval: Option<String>,
    ordinal: Option<u32>,
    [run, attempt, locator, document]: [String; 4],
) -> Slot {
    let document = Raw::of(&document).object();
    Slot {
        owner: Owner { run, attempt: Some(attempt) },
        eval: eval.or(document.get("evalId").str().map(String::from)),
        outcome: document.get("outcome").text().into(),
        locator: Some(locator).filter(|locator| !locator.is_empty()),
        ordinal,
    }
}

impl Store for Database<'_> {
    fn runs(&self, is_known: &dyn Fn(&str) -> bool) -> Vec<StoredRun> {
        let mut found: Vec<[String; 4]> = Vec::new();
        if self.has_table("run_resources") {
            found = self.rows(
                "SELECT run_id, experiment_id, started_at, terminal_state FROM @run_resources",
                [],
            );
        }
        let published = found.len();
        let sealed = self.rows(
            "SELECT run_id, '', started_at, 'completed' FROM @runs WHERE status = 'sealed'",
            [],
        );
        let sealed: Vec<_> =
            sealed.into_iter().filter(|row| found.iter().all(|known| known[0] != row[0])).collect();
        found.extend(sealed);
        let mut deleted: Vec<[String; 1]> = Vec::new();
        if self.has_table("run_deletion_tombstones") {
            deleted = self.rows("SELECT run_id FROM @run_deletion_tombstones", []);
        }

        let mut runs = Vec::new();
        for (index, [id, experiment, started, state]) in found.into_iter().enumerate() {
            if deleted.as_flattened().contains(&id) {
                continue;
            }
            let state = match &*state {
                "" => RunState::Unfinished,
                "completed" => RunState::Finished,
                _ => RunState::Interrupted,
            };
            let mut document = Saved::default();
            let mut slots = Vec::new();
            if !is_known(&id) {
                document = self.document(&id);
                if index < published {
                    slots = self.published(&id);
                }
                if slots.is_empty() && state != RunState::Unfinished {
                    slots = self.members(&id, &document);
                }
            }
            let experiment = Some(experiment).filter(|experiment| !experiment.is_empty());
            runs.push(StoredRun {
                id,
                document,
                experiment,
                started: parse_time(&started),
                state,
                slots,
            });
        }
        runs
    }

    fn payload(&self, owner: &Owner, family: &str) -> Option<Saved> {
        let [id, mut text] = self.attachment(owner, family)?;
        if text.len() < 100 && Raw::of(&text).get("$niceeval.record.payload").exists() {
            text = self.joined(&id, SPILLED)?;
        }
        let payload = Raw::of(&text).object();
        if payload.0.is_empty() {
            self.files.damaged(
                self.path,
                &format!("an attempt's niceeval.{family} is not valid JSON"),
                self.inlet,
            );
            return None;
        }
        if payload.has("collection") && payload.get("items").json() == Some("[]") {
            let query = "SELECT canonical_payload FROM @collection_items
                WHERE attachment_id = ?1 ORDER BY ordinal";
            let mut items = self.rows::<1>(query, [&id]).into_flattened();
            items.retain(|item| Raw::of(item).exists());
            text = format!(r#"{{"items":[{}]}}"#, items.join(","));
        }
        Some(text.into())
    }

    fn content(&self, owner: &Owner, family: &str, handle: &str) -> Option<Saved> {
        let [id, _] = self.attachment(owner, family)?;
        self.joined(&id, handle).map(Saved::from)
    }

    fn has(&self, owner: &Owner, family: &str) -> bool {
        self.attachment(owner, family).is_some()
    }
}

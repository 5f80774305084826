//! The documents of runs and attempts, wherever they are kept.
//!
//! In niceeval's words, a run has a *slot* for each attempt that it plans. A run or an attempt
//! *owns* attachments, one of each *family*, such as `assertions`. An attachment is a JSON
//! *payload*, which points to long texts by a *handle*.

use spanwatch_model::{RunState, Time};

use crate::transport::files::Saved;
use crate::wire::json::{Object, Raw};

pub trait Store {
    /// Leaves out the slots of the runs that `is_known`.
    fn runs(&self, is_known: &dyn Fn(&str) -> bool) -> Vec<StoredRun>;
    /// `family` has no `niceeval.` before it.
    fn payload(&self, owner: &Owner, family: &str) -> Option<Saved>;
    /// What a pointer in that family's payload stands for.
    fn content(&self, owner: &Owner, family: &str, handle: &str) -> Option<Saved>;
    /// Whether the family is there, readable or not.
    fn has(&self, owner: &Owner, family: &str) -> bool;
}

pub struct StoredRun {
    pub id: String,
    pub document: Saved,
    /// For a run whose document is not written yet.
    pub experiment: Option<String>,
    pub started: Option<Time>,
    pub state: RunState,
    pub slots: Vec<Slot>,
}

/// An attempt that a run made or took over.
#[derive(Clone)]
pub struct Slot {
    pub owner: Owner,
    pub eval: Option<String>,
    pub ordinal: Option<u32>,
    /// `completed`, `errored`, `cancelled` or `interrupted`. Empty if the attempt's document cannot
    /// be read.
    pub outcome: String,
    pub locator: Option<String>,
}

#[derive(Clone)]
pub struct Owner {
    pub run: String,
    /// None for what the run itself owns.
    pub attempt: Option<String>,
}

/// The text behind the first pointer within a value.
pub fn pointed_to(value: Raw<'_>, owner: &Owner, family: &str, store: &dyn Store) -> Option<Saved> {
    let json = value.json()?;
    let markers = ["\"$niceeval.record.blob\"", "\"$niceeval.record.content\""];
    let (_, rest) = markers.iter().find_map(|marker| json.split_once(marker))?;
    store.content(owner, family, rest.split('"').nth(1)?)
}

/// A list of objects, in one pass unless it holds something else too.
pub fn objects(list: Raw<'_>) -> Vec<Object<'_>> {
    list.read().unwrap_or_else(|| list.items().into_iter().map(Raw::object).collect())
}

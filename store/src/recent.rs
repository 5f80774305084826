//! The few files and sessions that matter now, without a look into all the others.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use spanwatch_ingest::api::{Home, Inlet, now};
use spanwatch_ingest::storage::Bodies;
use spanwatch_ingest::transport::files::{Version, list_files};
use spanwatch_model::insight::Digest;
use spanwatch_model::{State, Time};

use crate::history::History;
use crate::options::Options;

/// After this long a session counts as ended, even in a call, unless its process says otherwise.
const LONGEST_SILENCE: Duration = Duration::from_secs(6 * 60 * 60);

/// The sessions that have not ended.
pub fn open_sessions(options: &Options) -> Vec<Digest> {
    let history = match options.catalog {
        Some(_) => History::of_homes(options),
        None => History::of_paths(files_of_open_sessions(options), options),
    };
    let sessions = history.survey(&[], now(), &|_| {}).sessions.into_iter();
    sessions.map(|session| session.digest).filter(|it| it.state != State::Ended).collect()
}

/// Up to `count` from each home.
pub(crate) fn newest_files(count: usize, options: &Options, inlet: &Inlet) -> Vec<PathBuf> {
    let mut newest = Vec::new();
    for home in options.homes() {
        let mut files = dated_files(&home, inlet);
        // Those that lie deeper are subagents', and are read with their sessions.
        let depth = files.iter().map(|(_, file)| file.components().count()).min();
        files.retain(|(_, file)| Some(file.components().count()) == depth);
        files.sort_unstable_by_key(|(modified, _)| Reverse(*modified));
        newest.extend(files.into_iter().take(count).map(|(_, file)| file));
    }
    newest
}

fn files_of_open_sessions(options: &Options) -> Vec<PathBuf> {
    let bodies = Arc::new(Bodies::new(None, None));
    let inlet = Inlet::new(options.registry, bodies, drop);
    let since = now() - LONGEST_SILENCE;
    let mut files = Vec::new();
    for home in options.homes() {
        for (modified, file) in dated_files(&home, &inlet) {
            if home.whole || modified > since {
                files.push(file);
            }
        }
    }
    files
}

/// Each with the time of its last write.
fn dated_files(home: &Home, inlet: &Inlet) -> Vec<(Time, PathBuf)> {
    let mut files = Vec::new();
    for file in list_files(&home.folder, inlet) {
        if (home.holds)(&file)
            && let Some(version) = Version::of(&file)
        {
            files.push((version.modified, file));
        }
    }
    files
}

//! What a process that runs all day does in the background.

use std::sync::Arc;
use std::time::Duration;

use spanwatch_ingest::api::{Inlet, now};
use spanwatch_ingest::storage::journal::{self, Retention};

use crate::engine::Engine;
use crate::history::History;
use crate::options::Options;

const PRUNE_EVERY: Duration = Duration::from_secs(60 * 60);

/// Segments grow old also while nothing arrives.
pub fn keep_pruning(mut options: Options, retention: Retention) {
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(PRUNE_EVERY);
            options.keep_only(retention);
        }
    });
}

/// Only recent files are read at the start, so a session may have more in the journal, or its
/// transcript may be missing beside what the journal has. This tells the engine where to look.
pub fn find_earlier_sessions(
    options: &Options,
    history: Arc<History>,
    engine: Arc<Engine>,
    inlet: Inlet,
) {
    let Some(folder) = &options.journal else { return };
    if journal::segments(folder).unwrap_or_default().is_empty() {
        return;
    }
    std::thread::spawn(move || {
        let survey = history.survey(&[], now(), &|_| {});
        let mut sessions = Vec::from_iter(&survey.sessions);
        sessions.retain(|session| {
            let files = &session.whereabouts.files;
            files.len() > 1 && files.iter().any(|file| journal::is_segment(file))
        });
        engine.add_earlier(&sessions);
        for notice in survey.intake.notices {
            inlet.notify(notice.text);
        }
        inlet.wake();
    });
}

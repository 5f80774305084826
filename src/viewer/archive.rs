//! The history, for the board and the usage page.

use std::sync::Mutex;

use spanwatch_ingest::storage::lock;
use spanwatch_model::insight::Archived;
use spanwatch_model::{BodyStore, Key, Session};
use spanwatch_report::events::Masking;
use spanwatch_report::search::{Hit, Query};
use spanwatch_store::Collection;
use spanwatch_store::projects::Projects;
use spanwatch_store::search::Sieve;

pub struct Archive {
    collection: Collection,
    projects: Mutex<Projects>,
}

impl Archive {
    pub fn new(collection: Collection) -> Archive {
        Archive { collection, projects: Mutex::new(Projects::new(std::env::home_dir())) }
    }
}

impl spanwatch_ui::Archive for Archive {
    fn sessions(&self) -> &[Archived] {
        &self.collection.sessions
    }

    fn project_of(&self, cwd: &str) -> String {
        lock(&self.projects).of(cwd)
    }

    fn search(&self, sessions: Vec<&Archived>, query: &Query) -> Vec<(Key, Vec<Hit>)> {
        let sieve = Sieve::new(query.file.as_ref().map(|it| it.name()), query.pattern.as_ref());
        let sessions = sieve.sift(sessions, &self.collection);
        self.collection.visit(&sessions, |session, bodies| {
            (session.key(), query.hits(session, bodies, Masking::Off))
        })
    }

    fn visit(&self, session: &Archived, work: &(dyn Fn(&Session, &dyn BodyStore) + Sync)) {
        self.collection.visit(&[session], |session, bodies| work(session, bodies));
    }
}

//! The sessions that a command is about, however they were named.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use spanwatch_ingest::api::now;
use spanwatch_ingest::storage::Bodies;
use spanwatch_ingest::transport::files::is_read_file_by_file;
use spanwatch_model::insight::Archived;
use spanwatch_model::{Intake, Session, Snapshot};

use crate::arguments::{Arguments, with_id};
use crate::engine::Engine;
use crate::error::Error;
use crate::history::{History, Progress, Survey};
use crate::options::Options;

pub struct Collection {
    /// The conversations, oldest first.
    pub sessions: Vec<Archived>,
    pub intake: Arc<Intake>,
    pub(crate) trees: Trees,
}

pub(crate) enum Trees {
    /// They are read again when they are wanted.
    OnDisk { history: Arc<History>, survey: Box<Survey> },
    /// Input that cannot be read again file by file: a pipe, a URL or an eval run.
    InMemory { snapshot: Snapshot, bodies: Arc<Bodies> },
}

impl Collection {
    /// With no paths, every session in the agents' folders and the journal.
    pub fn open(
        paths: &[PathBuf],
        options: &Options,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Collection, Error> {
        let Arguments { pipes, sessions, files, ids } = Arguments::sort(paths, options.registry)?;
        if !pipes.is_empty() || !sessions.is_empty() || (!files.is_empty() && !ids.is_empty()) {
            return Collection::in_memory(paths, options);
        }
        if files.is_empty() {
            let history = History::of_homes(options);
            let survey = history.survey(&[], now(), progress);
            return Collection::on_disk(history.into(), survey).narrowed_to(&ids);
        }
        if !files.iter().all(|path| is_read_file_by_file(path, options.registry)) {
            return Collection::in_memory(paths, options);
        }
        let history = History::of_paths(files.clone(), options);
        let survey = history.survey(&[], now(), progress);
        if !files.iter().all(|path| survey.recognises_any_under(path)) {
            // This says what is wrong with the path, unless it is only an empty file.
            return Collection::in_memory(paths, options);
        }
        Ok(Collection::on_disk(history.into(), survey))
    }

    /// Gives `work` the tree of each of these sessions, with only a few in memory at a time. The
    /// results are in no order.
    pub fn visit<T: Send>(
        &self,
        sessions: &[&Archived],
        work: impl Fn(&Session, &Bodies) -> T + Sync,
    ) -> Vec<T> {
        match &self.trees {
            Trees::OnDisk { history, survey } => history.visit(survey, sessions, work),
            Trees::InMemory { snapshot, bodies } => {
                let found = sessions.iter().filter_map(|it| snapshot.session(it.digest.key()));
                found.map(|session| work(session, bodies)).collect()
            }
        }
    }

    /// The files that say something of this very session, and not only of one that is tied to it.
    pub fn files_of(&self, session: &Archived) -> Vec<Arc<Path>> {
        match &self.trees {
            Trees::OnDisk { survey, .. } => survey.files_of(session),
            Trees::InMemory { .. } => Vec::new(),
        }
    }

    /// The sessions that a survey of this history has found.
    pub fn on_disk(history: Arc<History>, mut survey: Survey) -> Collection {
        Collection {
            sessions: std::mem::take(&mut survey.sessions),
            intake: Arc::new(std::mem::take(&mut survey.intake)),
            trees: Trees::OnDisk { history, survey: Box::new(survey) },
        }
    }

    /// Reads every tree at once.
    pub fn in_memory(paths: &[PathBuf], options: &Options) -> Result<Collection, Error> {
        let engine = Engine::new(options.registry, Bodies::new(Some(Bodies::DEFAULT_CAP), None));
        engine.read(paths, options)?;
        let snapshot = engine.snapshot();
        let mut sessions = Vec::new();
        for session in snapshot.sessions.iter().filter(|session| session.is_conversation()) {
            sessions.push(Archived { digest: session.digest(), whereabouts: Arc::default() });
        }
        sessions.sort_by_key(|session| (session.digest.start, session.digest.key()));
        let intake = snapshot.intake.clone();
        let trees = Trees::InMemory { snapshot, bodies: engine.bodies.clone() };
        Ok(Collection { sessions, intake, trees })
    }

    /// With no ids, all the sessions stay.
    fn narrowed_to(mut self, ids: &[String]) -> Result<Collection, Error> {
        if ids.is_empty() {
            return Ok(self);
        }
        let mut keys = Vec::new();
        for id in ids {
            keys.extend(with_id(&self.sessions, id)?.iter().map(|session| session.digest.key()));
        }
        self.sessions.retain(|session| keys.contains(&session.digest.key()));
        let files: Vec<String> = (self.sessions.iter())
            .flat_map(|session| &session.whereabouts.files)
            .map(|file| file.display().to_string())
            .collect();
        Arc::make_mut(&mut self.intake).skipped.retain(|(source, _), _| files.contains(source));
        Ok(self)
    }
}

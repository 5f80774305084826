//! What the paths on a command line stand for: stdin, pipes, URLs, files or folders, and the
//! starts of sessions' ids.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use spanwatch_ingest::api::route::RemoteSession;
use spanwatch_ingest::api::{Age, Inlet, Places, Registry, now};
use spanwatch_ingest::transport::files::{OpenError, check_path, read_paths};
use spanwatch_ingest::transport::stream::read_stream;
use spanwatch_model::insight::Archived;

use crate::error::Error;
use crate::history::History;
use crate::options::Options;

#[derive(Default)]
pub struct Arguments {
    /// Stdin, if it is named, comes first.
    pub pipes: Vec<Pipe>,
    pub sessions: Vec<Box<dyn RemoteSession>>,
    /// Files and folders. A path that is missing is here too, and fails when it is read.
    pub files: Vec<PathBuf>,
    /// Words that name no file, and could be the start of a session's id.
    pub ids: Vec<String>,
}

/// Input that can be read only once.
pub struct Pipe {
    /// None for stdin.
    path: Option<PathBuf>,
    /// Tells it from the other streams in a recording.
    number: u16,
}

impl Arguments {
    /// Reads nothing, and makes no request.
    pub fn sort(paths: &[PathBuf], registry: &Registry) -> Result<Arguments, Error> {
        let mut arguments = Arguments::default();
        if paths.iter().any(|path| is_stdin(path)) {
            arguments.add_pipe(None);
        }
        for path in paths.iter().filter(|path| !is_stdin(path)) {
            let text = path.to_string_lossy();
            if text.starts_with("http://") || text.starts_with("https://") {
                arguments.sessions.push(remote_session(&text, registry)?);
            } else if path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
                arguments.add_pipe(Some(path.clone()));
            } else if could_be_id(&text) && path.symlink_metadata().is_err() {
                arguments.ids.push(text.into_owned());
            } else {
                arguments.files.push(path.clone());
            }
        }
        Ok(arguments)
    }

    /// The sessions that the ids stand for, among all that there are.
    pub fn find_sessions(&self, options: &Options) -> Result<Vec<Archived>, Error> {
        if self.ids.is_empty() {
            return Ok(Vec::new());
        }
        let survey = History::of_homes(options).survey(&[], now(), &|_| {});
        let mut found = Vec::new();
        for id in &self.ids {
            found.extend(with_id(&survey.sessions, id)?.into_iter().cloned());
        }
        Ok(found)
    }

    /// Fails on a file that could never be shown, without reading all of it.
    pub fn check_files(&self, registry: &'static Registry) -> Result<(), Error> {
        for path in &self.files {
            check_path(path, registry)?;
        }
        Ok(())
    }

    /// Reads everything to its end. Pipes come before files, since their writers wait.
    pub fn read(&self, inlet: &Inlet) -> Result<(), Error> {
        for session in &self.sessions {
            session.read(inlet).map_err(Error::Remote)?;
        }
        for pipe in &self.pipes {
            pipe.read(inlet)?;
        }
        Ok(read_paths(&self.files, inlet)?)
    }

    fn add_pipe(&mut self, path: Option<PathBuf>) {
        self.pipes.push(Pipe { path, number: self.pipes.len() as u16 });
    }
}

impl Pipe {
    pub fn is_stdin(&self) -> bool {
        self.path.is_none()
    }

    /// Reads it to its end, and delivers each record as news when it comes.
    pub fn follow(&self, inlet: &Inlet) -> Result<(), Error> {
        Ok(read_stream(self.open()?, &self.name(), Some(self.number), Age::Live, inlet)?)
    }

    /// Reads it to its end, as history.
    fn read(&self, inlet: &Inlet) -> Result<(), Error> {
        Ok(read_stream(self.open()?, &self.name(), Some(self.number), Age::History, inlet)?)
    }

    fn open(&self) -> Result<Box<dyn io::Read + Send>, OpenError> {
        let Some(path) = &self.path else { return Ok(Box::new(io::stdin())) };
        match File::open(path) {
            Ok(file) => Ok(Box::new(file)),
            Err(source) => Err(OpenError::Unreadable { name: self.name(), source }),
        }
    }

    fn name(&self) -> String {
        match &self.path {
            Some(path) => path.display().to_string(),
            None => "stdin".to_owned(),
        }
    }
}

/// The sessions with this id, or else with the only id that starts so. Two services can use one id.
pub fn with_id<'a>(sessions: &'a [Archived], id: &str) -> Result<Vec<&'a Archived>, Error> {
    let mut found: Vec<&Archived> = sessions.iter().filter(|it| it.digest.id == id).collect();
    if found.is_empty() {
        found = sessions.iter().filter(|session| session.digest.id.starts_with(id)).collect();
    }
    let ids: BTreeSet<&String> = found.iter().map(|session| &session.digest.id).collect();
    match ids.len() {
        0 => Err(Error::NoSuchSession(id.to_owned())),
        1 => Ok(found),
        _ => {
            let some = ids.iter().take(5).map(|id| id.to_string()).collect();
            Err(Error::SeveralSessions { id: id.to_owned(), count: ids.len(), some })
        }
    }
}

/// A mistyped file name should not start a look through every session. An id can have a dot
/// before a number.
fn could_be_id(word: &str) -> bool {
    let has_extension =
        word.rsplit_once('.').is_some_and(|(_, end)| !end.starts_with(char::is_numeric));
    !word.is_empty() && !word.contains('/') && !has_extension
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Offers a URL to each agent in turn.
fn remote_session(url: &str, registry: &Registry) -> Result<Box<dyn RemoteSession>, Error> {
    let places = Places::of_this_process();
    let mut reasons = Vec::new();
    for connector in registry.agents.iter().filter_map(|agent| agent.route()) {
        match connector.remote(url, &places) {
            Ok(Some(session)) => return Ok(session),
            Ok(None) => {}
            Err(reason) => reasons.push(reason.to_string()),
        }
    }
    Err(if reasons.is_empty() { Error::NoAgentForUrl } else { Error::RefusedUrl { reasons } })
}

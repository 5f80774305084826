//! Which project a working folder belongs to. A worktree belongs to the repository that it is of.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use spanwatch_ingest::transport::files::read_document;

/// A worktree's `.git` is one line.
const LONGEST_POINTER: u64 = 4096;

pub struct Projects {
    home: Option<PathBuf>,
    known: FxHashMap<String, String>,
}

impl Projects {
    pub fn new(home: Option<PathBuf>) -> Projects {
        Projects { home, known: FxHashMap::default() }
    }

    /// The folder itself, if it is in no repository that can be found.
    pub fn of(&mut self, cwd: &str) -> String {
        if let Some(project) = self.known.get(cwd) {
            return project.clone();
        }
        let project = self.find(Path::new(cwd)).unwrap_or(cwd.into()).display().to_string();
        self.known.insert(cwd.to_owned(), project.clone());
        project
    }

    fn find(&self, cwd: &Path) -> Option<PathBuf> {
        // A home that is itself a repository, of its dotfiles, is not everything's project.
        let is_below_home = |folder: &&Path| {
            folder.is_absolute() && self.home.as_ref().is_none_or(|home| !home.starts_with(folder))
        };
        for folder in cwd.ancestors().take_while(is_below_home) {
            if let Some(repository) = repository_at(folder) {
                return Some(repository);
            }
            // Agents keep worktrees in `PROJECT/.AGENT/worktrees`, and delete them when done.
            if folder.ends_with("worktrees")
                && let Some(hidden) = folder.parent()
                && hidden.file_name()?.as_encoded_bytes().starts_with(b".")
            {
                return hidden.parent().filter(is_below_home).map(Path::to_owned);
            }
        }
        None
    }
}

fn repository_at(folder: &Path) -> Option<PathBuf> {
    let git = folder.join(".git");
    let found = git.metadata().ok()?;
    if found.is_file()
        && found.len() < LONGEST_POINTER
        && let Ok(pointer) = read_document(&git)
        && let Some(target) = pointer.strip_prefix("gitdir: ")
        && let Some((repository, _)) = target.split_once("/.git/worktrees/")
    {
        let repository = folder.join(repository);
        return Some(repository.canonicalize().unwrap_or(repository));
    }
    Some(folder.to_owned())
}

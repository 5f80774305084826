//! Claude Code's folder.

use std::path::{Path, PathBuf};

use crate::agents::claude_code::installation::INSTALLATION;
use crate::api::{Home, Places};

const STATUSES: &str = "sessions";

pub fn homes(places: &Places) -> Vec<Home> {
    let Some(root) = INSTALLATION.folder(places) else { return Vec::new() };
    let projects = root.join("projects");
    let local = places.cwd.as_ref().map(|cwd| projects.join(project_name(&cwd.to_string_lossy())));
    let statuses = root.join(STATUSES);
    vec![
        Home { folder: statuses, local: None, holds: |path| ends_in(path, "json"), whole: true },
        Home { folder: projects, local, holds: |path| ends_in(path, "jsonl"), whole: false },
    ]
}

pub fn status_folder(places: &Places) -> Option<PathBuf> {
    Some(INSTALLATION.folder(places)?.join(STATUSES))
}

/// The folder that holds a working directory's transcripts.
pub fn project_name(cwd: &str) -> String {
    cwd.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect()
}

fn ends_in(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own == extension)
}

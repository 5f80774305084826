//! pi: its session files, its JSON stream, and an extension of ours that runs `spanwatch hook`.
//!
//! pi has no permission prompts, questions or subagents of its own. Extensions add them.

mod hooks;
mod installation;
mod read;
mod wiring;

use std::path::Path;

use spanwatch_model::ToolClass;

use self::installation::{AGENT, INSTALLATION};
use crate::api::hooks::HookProtocol;
use crate::api::wiring::Wiring;
use crate::api::{Agent, Formats, Home, Places};

pub struct Pi;

impl Agent for Pi {
    fn name(&self) -> &'static str {
        AGENT
    }

    fn title(&self) -> &'static str {
        "pi"
    }

    fn resume(&self) -> Option<&'static str> {
        Some("pi --session")
    }

    fn formats(&self) -> Formats {
        const FORMATS: Formats = Formats { records: &[&read::SESSION], ..Formats::NONE };
        FORMATS
    }

    fn home_variables(&self) -> &'static [&'static str] {
        &["PI_CODING_AGENT_SESSION_DIR"]
    }

    fn homes(&self, places: &Places) -> Vec<Home> {
        let moved = places.variables.get("PI_CODING_AGENT_SESSION_DIR");
        if let Some(folder) = moved.filter(|folder| !folder.as_os_str().is_empty()) {
            return vec![Home { folder: folder.clone(), local: None, holds, whole: false }];
        }
        let Some(root) = INSTALLATION.folder(places) else { return Vec::new() };
        let folder = root.join("sessions");
        let local = places.cwd.as_ref().map(|cwd| folder.join(project_folder(cwd)));
        vec![Home { folder, local, holds, whole: false }]
    }

    fn tools(&self) -> &'static [(&'static str, ToolClass)] {
        &[("find", ToolClass::Search)]
    }

    fn wiring(&self) -> Option<&'static dyn Wiring> {
        Some(&wiring::PiWiring)
    }

    fn hooks(&self) -> Option<&'static dyn HookProtocol> {
        Some(&hooks::PiHooks)
    }
}

fn holds(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "jsonl")
}

/// `--home-dev-shop--` for `/home/dev/shop`.
fn project_folder(cwd: &Path) -> String {
    let path = cwd.to_string_lossy();
    format!("--{}--", path.trim_start_matches('/').replace(['/', '\\', ':'], "-"))
}

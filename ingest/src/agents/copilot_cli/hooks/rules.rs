//! Works out which calls Copilot CLI would ask its user about.
//!
//! It fires `permissionRequest` before its own rules, shows no dialog while the hook runs, and lets
//! the hook's `allow` beat a deny rule. So a request is held only when nothing in its flags, its
//! settings or the session so far could settle it. In any doubt the request is left to Copilot.

use std::io::{BufRead, BufReader};
use std::path::Path;

use memchr::memmem;
use rustix::fs::OFlags;
use serde_json::Value;

use crate::agents::copilot_cli::installation::{self, EVENTS_FILE, INSTALLATION};
use crate::api::hooks::Caller;
use crate::api::wiring::{SettingsFile, Syntax, first_flag};
use crate::api::{Places, is_plain_name, process};
use crate::storage::bodies::open_regular;

/// With one of these it has no dialog, or may answer its own.
const UNATTENDED_FLAGS: [&str; 7] =
    ["--acp", "--autopilot", "--headless", "--mode", "--prompt", "--server", "-p"];
/// With one of these it allows everything, lets something else decide, or has deny rules.
const SETTLING_FLAGS: [&str; 8] = [
    "--allow-all",
    "--allow-all-tools",
    "--assisted-approval",
    "--deny-tool",
    "--deny-url",
    "--plan",
    "--sandbox",
    "--yolo",
];
const SETTLING_VARIABLES: [&str; 2] = ["COPILOT_ALLOW_ALL", "COPILOT_ASSISTED_APPROVAL"];
/// Settings, each with the one value that leaves a call to the user.
const MODES: [(&str, &str); 2] =
    [("defaultPermissionMode", "manual"), ("defaultMode", "interactive")];
const RULE_LISTS: [&str; 4] =
    ["/deniedUrls", "/permissions/allow", "/permissions/ask", "/permissions/deny"];
/// The events that bear on it, by how their lines start.
const EVENT_STARTS: [&str; 3] = [
    r#""type":"permission.completed""#,
    r#""type":"session.permissions_changed""#,
    r#""type":"session.mode_changed""#,
];

/// What the user has allowed for good.
#[derive(Default)]
pub struct Rules {
    allow_edits: bool,
    allow_all_commands: bool,
    /// The words that each allowed command starts with.
    allowed_commands: Vec<Vec<String>>,
}

/// The modes that a session's events have left it in.
struct Modes {
    allows_all: bool,
    /// `interactive`, `plan` or `autopilot`.
    agent: String,
}

/// Permissions have no bearing on a question, but autopilot answers it by itself.
pub fn shows_questions(session: &str, caller: &Caller) -> bool {
    let modes = || Rules::default().add_events(session, &caller.environment);
    attended_command_line(caller).is_some()
        && modes().is_some_and(|modes| modes.agent != "autopilot")
}

impl Rules {
    /// None if Copilot may settle any call by itself.
    pub fn of(session: &str, cwd: &str, caller: &Caller) -> Option<Rules> {
        let places = &caller.environment;
        let cwd = Path::new(cwd);
        let words = attended_command_line(caller)?;
        if first_flag(&words, &SETTLING_FLAGS).is_some() {
            return None;
        }
        if has_settling_variable(places) || has_settling_setting(places, cwd) {
            return None;
        }
        let mut rules = Rules::default();
        rules.add_flags(&words);
        rules.add_saved_approvals(places, cwd)?;
        let modes = rules.add_events(session, places)?;
        if modes.allows_all || modes.agent != "interactive" { None } else { Some(rules) }
    }

    pub fn ask_about_edits(&self) -> bool {
        !self.allow_edits
    }

    pub fn ask_about_any(&self, commands: &[Vec<String>]) -> bool {
        let is_allowed = |command: &Vec<String>| {
            self.allowed_commands.iter().any(|start| command.starts_with(start))
        };
        !self.allow_all_commands && !commands.iter().all(is_allowed)
    }

    /// `--allow-tool` takes one or more lists, such as `shell(git:*),write`.
    fn add_flags(&mut self, words: &[String]) {
        let mut lists = String::new();
        let mut is_value = false;
        for word in words {
            if let Some(rest) = word.strip_prefix("--allow-tool") {
                is_value = true;
                lists += &format!(" {}", rest.trim_start_matches('='));
            } else if word.starts_with("--") {
                is_value = false;
            } else if is_value {
                lists += &format!(" {word}");
            }
        }
        self.allow_edits |= lists.contains("write");
        for rest in lists.split("shell").skip(1) {
            match rest.strip_prefix('(') {
                Some(command) => self.allow_command(command.split(')').next().unwrap_or_default()),
                None => self.allow_all_commands = true,
            }
        }
    }

    /// What the user chose not to be asked about again in this repository.
    fn add_saved_approvals(&mut self, places: &Places, cwd: &Path) -> Option<()> {
        let path = INSTALLATION.folder(places)?.join("permissions-config.json");
        let saved = SettingsFile::read_as(&path, Syntax::Jsonc).ok()?.value;
        let Some(locations) = saved["locations"].as_object() else { return Some(()) };
        // A worktree shares the approvals of its repository, which is elsewhere.
        let is_worktree = cwd.ancestors().any(|folder| folder.join(".git").is_file());
        for (folder, location) in locations {
            if is_worktree || cwd.starts_with(folder) {
                for approval in location["tool_approvals"].as_array().into_iter().flatten() {
                    self.add_approval(approval);
                }
            }
        }
        Some(())
    }

    /// Adds the approvals for this session. None if its events cannot be read.
    fn add_events(&mut self, session: &str, places: &Places) -> Option<Modes> {
        if !is_plain_name(session) {
            return None;
        }
        let path = installation::sessions_folder(places)?.join(session).join(EVENTS_FILE);
        let mut file = BufReader::new(open_regular(&path, OFlags::empty()).ok()?);
        let mut modes = Modes { allows_all: false, agent: "interactive".into() };
        let mut line = Vec::new();
        while file.read_until(b'\n', &mut line).ok()? > 0 {
            let start = &line[..line.len().min(48)];
            if EVENT_STARTS.iter().any(|kind| memmem::find(start, kind.as_bytes()).is_some()) {
                let event: Value = serde_json::from_slice(&line).ok()?;
                let data = &event["data"];
                if event["type"] == "session.mode_changed" {
                    modes.agent = data["newMode"].as_str()?.to_owned();
                } else if event["type"] == "session.permissions_changed" {
                    let mode = data["allowAllPermissionMode"].as_str().unwrap_or("off");
                    modes.allows_all = data["allowAllPermissions"] == true || mode != "off";
                } else {
                    self.add_approval(&data["result"]["approval"]);
                }
            }
            line.clear();
        }
        Some(modes)
    }

    fn add_approval(&mut self, approval: &Value) {
        self.allow_edits |= approval["kind"] == "write";
        for command in approval["commandIdentifiers"].as_array().into_iter().flatten() {
            self.allow_command(command.as_str().unwrap_or_default());
        }
    }

    /// Such as `touch`, `git push` or `git:*`.
    fn allow_command(&mut self, identifier: &str) {
        let start = identifier.trim_end_matches(['*', ':']);
        self.allowed_commands.push(start.split_whitespace().map(str::to_owned).collect());
    }
}

fn attended_command_line(caller: &Caller) -> Option<Vec<String>> {
    let words = process::command_line(caller.pid);
    if words.is_empty() || first_flag(&words, &UNATTENDED_FLAGS).is_some() {
        return None;
    }
    Some(words)
}

fn has_settling_variable(places: &Places) -> bool {
    let mut values = SETTLING_VARIABLES.iter().filter_map(|name| places.variables.get(*name));
    values.any(|value| !matches!(value.to_str(), Some("" | "0" | "false")))
}

fn has_settling_setting(places: &Places, cwd: &Path) -> bool {
    for path in installation::settings_files(places, cwd) {
        // Copilot takes only hooks and plugins from Claude Code's files.
        if path.parent().is_some_and(|folder| folder.ends_with(".claude")) {
            continue;
        }
        let Ok(file) = SettingsFile::read_as(&path, Syntax::Jsonc) else { return true };
        let settings = &file.value;
        let has_mode = MODES
            .iter()
            .any(|(name, manual)| settings.get(name).is_some_and(|mode| mode != manual));
        let mut lists = RULE_LISTS.iter().filter_map(|list| settings.pointer(list)?.as_array());
        if has_mode || lists.any(|rules| !rules.is_empty()) {
            return true;
        }
    }
    false
}

//! The `.env` in Codex's folder, whose variables replace the shell's. Codex's config has no say in
//! proxies, so this is the one lasting place to exempt the viewer.

use std::net::IpAddr;

use anyhow::Result;

use crate::setup::change::Change;
use crate::setup::file::SettingsFile;
use crate::setup::proxy::UPPER;
use crate::setup::settings::{Setting, Settings};
use crate::setup::{Agent, proxy, shown};

/// It ends our line, so that `--undo` needs no receipt.
const MARK: &str = "# Keeps telemetry for spanwatch from any proxy.";

pub fn read() -> Result<SettingsFile> {
    SettingsFile::read_unparsed(&Agent::Codex.user_file()?.with_file_name(".env"))
}

pub fn add_to(settings: &mut Settings) {
    let Ok(file) = read() else { return };
    let mut fixed_list = None;
    for (name, value) in assignments(&file).into_iter().filter(|(name, _)| proxy::is_variable(name))
    {
        let builds_on_earlier = value.contains("${NO_PROXY}");
        let earlier = settings.proxy.first_list(&[UPPER]);
        let variable =
            Setting::new(name, &value.replace("${NO_PROXY}", earlier).into(), &shown(&file.path));
        if name == UPPER && (fixed_list.is_some() || !builds_on_earlier) {
            fixed_list = Some(variable.clone());
        }
        settings.proxy.set(variable);
    }
    if let Some(list) = fixed_list {
        settings.proxy.add_fixed_list(list);
    }
}

pub fn has_exemption(file: &SettingsFile) -> bool {
    file.text().lines().any(is_ours)
}

/// Adds `host` to whatever the shell and the lines above exempt at the time. Codex prefers the
/// upper case.
pub fn exempt(file: SettingsFile, host: IpAddr) -> Change {
    let line = format!(r#"NO_PROXY="${{NO_PROXY}},${{no_proxy}},{host}" {MARK}"#);
    let last_list = file.text().lines().rfind(|line| line.to_uppercase().contains(UPPER));
    if last_list == Some(&line) {
        return Change::new(file);
    }
    let mut change = without_our_lines(file);
    if !change.text.is_empty() && !change.text.ends_with('\n') {
        change.text.push('\n');
    }
    change.text += &format!("{line}\n");
    change.added.push(line);
    change
}

pub fn undo(file: SettingsFile) -> Change {
    let mut change = without_our_lines(file);
    change.removes_file = change.text.is_empty() && !change.file.path.is_symlink();
    change
}

fn without_our_lines(file: SettingsFile) -> Change {
    let mut change = Change::new(file);
    change.removed = change.text.lines().filter(|line| is_ours(line)).map(str::to_owned).collect();
    change.text = change.text.split_inclusive('\n').filter(|line| !is_ours(line)).collect();
    change
}

fn is_ours(line: &str) -> bool {
    line.trim_end().ends_with(MARK)
}

fn assignments(file: &SettingsFile) -> Vec<(&str, &str)> {
    let mut assignments = Vec::new();
    for line in file.text().lines().map(str::trim).filter(|line| !line.starts_with('#')) {
        let Some((name, rest)) = line.trim_start_matches("export ").split_once('=') else {
            continue;
        };
        let value = rest.split(" #").next().unwrap_or_default();
        assignments.push((name.trim(), value.trim().trim_matches(['"', '\''])));
    }
    assignments
}

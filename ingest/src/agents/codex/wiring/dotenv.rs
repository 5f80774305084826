//! The `.env` in Codex's folder, whose variables replace the shell's. Codex's config has no say in
//! proxies, so this is the one lasting place to exempt the viewer.

use std::net::IpAddr;

use crate::agents::codex::installation::INSTALLATION;
use crate::api::wiring::proxy::{self, UPPER};
use crate::api::wiring::{Rewrite, Setting, Settings, SettingsFile, WiringError};

/// It ends our line, so that `--undo` needs no receipt.
const MARK: &str = "# Keeps telemetry for spanwatch from any proxy.";

pub fn read() -> Result<SettingsFile, WiringError> {
    SettingsFile::read_unparsed(&INSTALLATION.user_file()?.with_file_name(".env"))
}

/// Adds the file's proxy variables.
pub fn add_to(settings: &mut Settings) {
    let file = match read() {
        Ok(file) => file,
        Err(error) => {
            log::warn!("{error}");
            return;
        }
    };
    // Once a line sets `NO_PROXY` without its earlier value, what `run` adds to it is lost.
    let mut fixed_list = None;
    for (name, value) in file.assignments() {
        if !proxy::is_variable(name) {
            continue;
        }
        let builds_on_earlier = value.contains("${NO_PROXY}");
        let earlier = settings.proxy.first_list(&[UPPER]);
        let variable =
            Setting::new(name, &value.replace("${NO_PROXY}", earlier).into(), &file.name());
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
pub fn exempt(file: SettingsFile, host: IpAddr) -> Rewrite {
    let line = format!(r#"NO_PROXY="${{NO_PROXY}},${{no_proxy}},{host}" {MARK}"#);
    let last_list = file.text().lines().rfind(|line| line.to_uppercase().contains(UPPER));
    if last_list == Some(&line) {
        return Rewrite::new(file);
    }
    let mut rewrite = without_our_lines(file);
    if !rewrite.text.is_empty() && !rewrite.text.ends_with('\n') {
        rewrite.text += &format!("\n{line}");
    } else {
        rewrite.text += &format!("{line}\n");
    }
    rewrite.added.push(line);
    rewrite
}

pub fn undo(file: SettingsFile) -> Rewrite {
    let mut rewrite = without_our_lines(file);
    rewrite.removes_file = rewrite.text.is_empty() && !rewrite.file.path.is_symlink();
    rewrite
}

fn without_our_lines(file: SettingsFile) -> Rewrite {
    let mut rewrite = Rewrite::new(file);
    rewrite.removed =
        rewrite.text.lines().filter(|line| is_ours(line)).map(str::to_owned).collect();
    let had_last_line_end = rewrite.text.ends_with('\n');
    rewrite.text = rewrite.text.split_inclusive('\n').filter(|line| !is_ours(line)).collect();
    if !had_last_line_end && rewrite.text.ends_with('\n') {
        rewrite.text.pop();
    }
    rewrite
}

fn is_ours(line: &str) -> bool {
    line.trim_end().ends_with(MARK)
}

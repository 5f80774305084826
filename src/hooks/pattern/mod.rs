//! Which calls a breakpoint's pattern matches. It is `TOOL` or `TOOL:ARGUMENT`, where `*` stands
//! for any text.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use spanwatch_ingest::api::shell::Script;
use spanwatch_ingest::formats::hooks::NextCall;
use spanwatch_model::ToolClass;
use spanwatch_model::paths::without_dots;

/// A breakpoint holds for every agent, so these names also stand for what others call such a tool.
const EVERYDAY_NAMES: [(&str, ToolClass); 5] = [
    ("bash", ToolClass::Shell),
    ("read", ToolClass::FileRead),
    ("edit", ToolClass::FileEdit),
    ("edit", ToolClass::FileWrite),
    ("write", ToolClass::FileWrite),
];

#[derive(Debug, thiserror::Error)]
#[error("write it like `Edit` or `Bash:rm *`")]
pub struct InvalidPattern;

/// Refuses what can match no call, since a breakpoint that never stops anything looks just like one
/// that works.
pub fn parse(pattern: &str) -> Result<String, InvalidPattern> {
    let (tool, argument) = parts(pattern);
    let is_name = |letter: char| letter.is_alphanumeric() || "_-.*".contains(letter);
    if tool.is_empty() || !tool.chars().all(is_name) || argument.is_empty() {
        return Err(InvalidPattern);
    }
    Ok(pattern.trim().to_owned())
}

pub fn first_match<'a>(patterns: &'a [String], call: &NextCall<'_>) -> Option<&'a str> {
    // Most calls are to a tool that no pattern names, and those are never parsed.
    let script = LazyCell::new(|| match &call.command_words {
        Some(words) => Script::of_words(words),
        None => Script::parse(&call.main_argument),
    });
    let cwd = Path::new(&*call.cwd);
    for pattern in patterns {
        let (tool, wanted) = parts(pattern);
        let is_named = names(tool, &call.tool, call.class);
        if is_named {
            let is_shell = call.class == Some(ToolClass::Shell);
            if fits(wanted, call.main_argument.trim())
                || call.path.as_ref().is_some_and(|path| fits_path(wanted, path, cwd))
                || (is_shell && fits_script(wanted, &script))
            {
                return Some(pattern);
            }
        }
        // A shell command can hold a patch, which a pattern for edits is to stop too.
        let names_patches = is_named || names(tool, "apply_patch", Some(ToolClass::FileEdit));
        if names_patches && call.patched_files.iter().any(|file| fits_path(wanted, file, cwd)) {
            return Some(pattern);
        }
    }
    None
}

fn parts(pattern: &str) -> (&str, &str) {
    let (tool, argument) = pattern.split_once(':').unwrap_or((pattern, "*"));
    (tool.trim(), argument.trim())
}

fn names(wanted: &str, tool: &str, class: Option<ToolClass>) -> bool {
    let wanted = wanted.to_lowercase();
    if fits(&wanted, &tool.to_lowercase()) {
        return true;
    }
    let Some(class) = class else { return false };
    fits(&wanted, class.name()) || EVERYDAY_NAMES.contains(&(wanted.as_str(), class))
}

fn fits_script(wanted: &str, script: &Script) -> bool {
    // As in an agent's own rules, `git push *` covers `git push` too.
    let bare = wanted.strip_suffix(" *").unwrap_or(wanted);
    if script.commands.iter().any(|command| fits(wanted, command) || fits(bare, command)) {
        return true;
    }
    // In an unclear line a command may start at any word, after a folder, or in a variable's value.
    let anywhere = ["", "* ", "*/", "*="].map(|lead| format!("{lead}{wanted}"));
    script.unclear_lines.iter().any(|line| anywhere.iter().any(|wanted| fits(wanted, line)))
}

/// An agent changes its working folder as it goes, so a relative pattern may start at any folder of
/// the path.
fn fits_path(wanted: &str, path: &str, cwd: &Path) -> bool {
    if fits(wanted, path) {
        return true;
    }
    let from_cwd = absolute(wanted, cwd);
    let from_anywhere = Path::new("*").join(wanted.trim_start_matches("./"));
    let path = absolute(path, cwd);
    for path in [without_links(&path), path] {
        let fits_as = |wanted: &Path| fits(&wanted.to_string_lossy(), &path.to_string_lossy());
        if fits_as(&from_cwd) || fits_as(&without_links(&from_cwd)) || fits_as(&from_anywhere) {
            return true;
        }
    }
    false
}

/// Resolves `~`, `.` and `..` by the text alone.
fn absolute(path: &str, cwd: &Path) -> PathBuf {
    let whole = match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => cwd.join(path),
    };
    without_dots(&whole)
}

/// Follows the links in as much of the path as exists.
fn without_links(path: &Path) -> PathBuf {
    for start in path.ancestors() {
        if let (Ok(mut real), Ok(rest)) = (start.canonicalize(), path.strip_prefix(start)) {
            real.extend(rest);
            return real;
        }
    }
    path.to_owned()
}

/// Whether the whole text fits a pattern in which `*` stands for any text.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(mut inner) = text.strip_prefix(start).and_then(|text| text.strip_suffix(end)) else {
        return false;
    };
    for part in middle.split('*') {
        let Some((_, after)) = inner.split_once(part) else { return false };
        inner = after;
    }
    true
}

#[cfg(test)]
mod tests;

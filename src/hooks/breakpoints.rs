//! Breakpoints. The hook itself matches them, from a file beside the socket, so it knows that a call must not run even
//! when the viewer says nothing, and no other call ever waits for the viewer.

use std::collections::BTreeSet;
use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use spanwatch_ingest::NextCall;
use spanwatch_model::ToolClass;

use super::socket;

const FILE: &str = "breakpoints.json";

#[derive(Default, Serialize, Deserialize)]
pub struct Breakpoints {
    /// Each is `TOOL` or `TOOL:ARGUMENT`, where `*` stands for any text.
    pub patterns: Vec<String>,
    /// The ids of the sessions that stop before every call.
    pub paused: BTreeSet<String>,
}

impl Breakpoints {
    /// Those of the latest viewer, which may have gone since.
    pub fn published() -> Option<Breakpoints> {
        serde_json::from_slice(&std::fs::read(socket::folder().ok()?.join(FILE)).ok()?).ok()
    }

    /// A hook sees the old file or the new one, never a part.
    pub fn publish(&self) -> io::Result<()> {
        let folder = socket::folder()?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(&serde_json::to_vec(self)?)?;
        file.persist(folder.join(FILE))?;
        Ok(())
    }

    /// What stops this call, if anything does.
    pub fn stopping(&self, call: &NextCall<'_>) -> Option<&str> {
        let pattern = self.patterns.iter().find(|pattern| stops(pattern, call)).map(String::as_str);
        pattern.or(self.paused.contains(&*call.session).then_some("pause"))
    }

    /// Adds the pattern, or removes it if it is set.
    pub fn toggle(&mut self, pattern: String) {
        if self.patterns.extract_if(.., |set| *set == pattern).count() == 0 {
            self.patterns.push(pattern);
        }
    }
}

/// Refuses what can match no call, since a breakpoint that never stops anything looks just like one that works.
pub fn parse(pattern: &str) -> Result<String, String> {
    let (tool, argument) = parts(pattern);
    let is_name = |letter: char| letter.is_alphanumeric() || "_-.*".contains(letter);
    match !tool.is_empty() && tool.chars().all(is_name) && !argument.is_empty() {
        true => Ok(pattern.trim().to_owned()),
        false => Err("write it like `Edit` or `Bash:rm *`".into()),
    }
}

fn parts(pattern: &str) -> (&str, &str) {
    let (tool, argument) = pattern.split_once(':').unwrap_or((pattern, "*"));
    (tool.trim(), argument.trim())
}

fn stops(pattern: &str, call: &NextCall<'_>) -> bool {
    let (tool, wanted) = parts(pattern);
    let names = [Some(call.tool.to_lowercase()), call.class.map(|class| class.name().to_owned())];
    let is_wanted = |argument: &String| {
        let relative = argument.strip_prefix(&*call.cwd).and_then(|rest| rest.strip_prefix('/'));
        let commands = argument.split(['\n', ';', '&', '|', '(', ')', '`']);
        let commands = commands.filter(|_| call.class == Some(ToolClass::Shell));
        [argument.as_str()].into_iter().chain(relative).chain(commands).any(|text| fits(wanted, text.trim()))
    };
    names.iter().flatten().any(|name| fits(&tool.to_lowercase(), name)) && call.arguments.iter().any(is_wanted)
}

/// Whether the whole text fits a pattern in which `*` stands for any text.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    let find_all = |inner| middle.split('*').try_fold(inner, |text: &str, part| Some(text.split_once(part)?.1));
    inner.and_then(find_all).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_tools_classes_commands_and_paths() {
        let call = |tool: &'static str, class, argument: &str| NextCall {
            session: "s".into(),
            cwd: "/app".into(),
            tool: tool.into(),
            class: Some(class),
            arguments: vec![argument.into()],
        };
        let shell = call("Bash", ToolClass::Shell, "cd out && rm -rf cache");
        let edit = call("Edit", ToolClass::FileEdit, "/app/src/main.rs");
        let stopped = |pattern| [&shell, &edit].map(|call| stops(pattern, call));
        assert_eq!(["Bash:rm *", "bash", "shell:*-rf*"].map(stopped), [[true, false]; 3]);
        assert_eq!(["Edit:src/*.rs", "file_*", "*:/app/*"].map(stopped), [[false, true]; 3]);
        assert_eq!(["Bash:rm", "Bash:git *", "Edit:*.rs*.rs"].map(stopped), [[false, false]; 3]);
        assert!(["", "rm -rf *", "Bash(rm *)", "Bash:"].iter().all(|pattern| parse(pattern).is_err()));
    }
}

//! Opens text in the user's pager or editor.

use std::ffi::OsStr;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub struct Program {
    /// The first of these that is set names it.
    variables: &'static [&'static str],
    usual: &'static str,
}

pub const PAGER: Program = Program { variables: &["PAGER"], usual: "less" };
pub const EDITOR: Program = Program { variables: &["VISUAL", "EDITOR"], usual: "vi" };

/// The editors that do not take a line as `+7`.
const LIKE_VS_CODE: [&str; 4] = ["code", "code-insiders", "codium", "cursor"];
const LINE_AFTER_COLON: [&str; 3] = ["subl", "zed", "hx"];

pub fn show(program: &Program, text: &str) -> Result<()> {
    open(program, text, ".txt")?;
    Ok(())
}

/// Returns the JSON as the user saved it.
pub fn edit(json: &str) -> Result<String> {
    let file = open(&EDITOR, &spanwatch_report::text::inert_json(json), ".json")?;
    std::fs::read_to_string(file.path()).context("Cannot read the edited input")
}

/// `path` is absolute, so it cannot pass for an option.
pub fn edit_file(path: &str, line: u64) -> Result<()> {
    let shown = spanwatch_report::text::line(path);
    ensure!(Path::new(path).is_file(), "There is no file {shown} on this machine");
    EDITOR.run(at_line(&EDITOR.command(), path, line))
}

/// The arguments that make an editor open a file at a line.
fn at_line(editor: &str, path: &str, line: u64) -> Vec<String> {
    let program = editor.split(' ').next().and_then(|program| program.rsplit('/').next());
    let program = program.unwrap_or_default();
    if LIKE_VS_CODE.contains(&program) {
        vec!["--goto".into(), format!("{path}:{line}")]
    } else if LINE_AFTER_COLON.contains(&program) {
        vec![format!("{path}:{line}")]
    } else {
        vec![format!("+{line}"), path.into()]
    }
}

fn open(program: &Program, text: &str, suffix: &str) -> Result<tempfile::NamedTempFile> {
    let mut file = tempfile::Builder::new().prefix("spanwatch-").suffix(suffix).tempfile()?;
    file.write_all(text.as_bytes())?;
    program.run([file.path()])?;
    Ok(file)
}

impl Program {
    fn command(&self) -> String {
        let mut values = self.variables.iter().filter_map(|name| std::env::var(name).ok());
        values.find(|program| !program.is_empty()).unwrap_or(self.usual.to_owned())
    }

    fn run(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<()> {
        let program = self.command();
        // The setting can have arguments, so a shell reads it. Ours reach it only as arguments.
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", &format!("{program} \"$@\""), "sh"])
            .args(arguments)
            .stdin(std::fs::File::open("/dev/tty")?);
        let status = shell.status().with_context(|| format!("Cannot run {program}"))?;
        ensure!(
            status.success(),
            "{program} failed ({status}); set {}",
            self.variables.join(" or ")
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_editor_gets_the_line_in_its_own_way() {
        assert_eq!(at_line("nvim", "/a b.py", 7), ["+7", "/a b.py"]);
        assert_eq!(at_line("/usr/bin/code --wait", "/a.py", 7), ["--goto", "/a.py:7"]);
    }
}

//! Opens text in the user's pager or editor.

use std::io::Write;
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub struct Program {
    /// The first of these that is set names it.
    variables: &'static [&'static str],
    usual: &'static str,
}

pub const PAGER: Program = Program { variables: &["PAGER"], usual: "less" };
pub const EDITOR: Program = Program { variables: &["VISUAL", "EDITOR"], usual: "vi" };

pub fn show(program: &Program, text: &str) -> Result<()> {
    open(program, text, ".txt")?;
    Ok(())
}

/// Returns the JSON as the user saved it.
pub fn edit(json: &str) -> Result<String> {
    let file = open(&EDITOR, &spanwatch_report::text::inert_json(json), ".json")?;
    std::fs::read_to_string(file.path()).context("Cannot read the edited input")
}

fn open(program: &Program, text: &str, suffix: &str) -> Result<tempfile::NamedTempFile> {
    let Program { variables, usual } = *program;
    let named = variables
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|program| !program.is_empty()));
    let program = named.unwrap_or(usual.to_owned());
    let mut file = tempfile::Builder::new().prefix("spanwatch-").suffix(suffix).tempfile()?;
    file.write_all(text.as_bytes())?;
    // The setting can have arguments, so a shell reads it. The text is only ever in the file.
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", &format!("{program} \"$1\""), "sh"])
        .arg(file.path())
        .stdin(std::fs::File::open("/dev/tty")?);
    let status = shell.status().with_context(|| format!("Cannot run {program}"))?;
    ensure!(status.success(), "{program} failed ({status}); set {}", variables.join(" or "));
    Ok(file)
}

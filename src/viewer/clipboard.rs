//! Copies text by the surest way at hand, and claims no more than is known.

use std::io::{self, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use crossterm::clipboard::CopyToClipboard;
use spanwatch_report::{export, figures};

/// The keyboard waits while a text is looked through for secrets.
const LONGEST_CHECKED: usize = 256 << 10;

/// Returns what to tell the user.
pub fn copy(text: &str) -> Result<String> {
    let size = figures::bytes(text.len() as u64);
    let is_set = |variable| std::env::var_os(variable).is_some();
    // Terminal.app ignores OSC 52.
    if cfg!(target_os = "macos") && !is_set("SSH_CONNECTION") {
        pipe(text, Command::new("/usr/bin/pbcopy").env("LC_CTYPE", "UTF-8"))?;
        return Ok(format!("Copied {size} to the clipboard."));
    }
    // By default tmux drops a program's OSC 52, but it sends its own.
    if is_set("TMUX") {
        pipe(text, Command::new("tmux").args(["load-buffer", "-w", "-"]))?;
        return Ok(format!(
            "Copied {size} to tmux's buffer, and to the clipboard if your terminal allows it."
        ));
    }
    // OSC 52 also reaches the user's own machine over SSH, but no terminal confirms it.
    crossterm::execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))?;
    Ok(format!("Sent {size} to the clipboard, if your terminal allows it."))
}

/// A copy is never masked, since a command or a request has to work where it is pasted.
pub fn has_secret(text: &str) -> bool {
    let start = &text[..text.floor_char_boundary(LONGEST_CHECKED)];
    export::mask(start) != start
}

fn pipe(text: &str, command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.spawn().with_context(|| format!("cannot run {program}"))?;
    let written = child.stdin.take().expect("stdin is piped").write_all(text.as_bytes());
    let output = child.wait_with_output()?;
    ensure!(
        output.status.success(),
        "{program}: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(written?)
}

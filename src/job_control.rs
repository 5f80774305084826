//! Ctrl-Z, without stalling the agents that write to us.
//!
//! A stopped process still has its port and its pipes, so an exporter would wait for its timeout,
//! and a command that prints would wait for good. We therefore stop only for as long as the shell
//! needs to take the terminal back, and then go on in the background, as after `bg`.

use std::io;
use std::process::{Command, Stdio};

use rustix::process::getpgrp;
use rustix::termios::tcgetpgrp;
use signal_hook::consts::{SIGSTOP, SIGTSTP};
use signal_hook::iterator::Signals;

/// A stopped process cannot continue itself, so a shell does. It keeps trying, since its first
/// signal may come before we have stopped.
const CONTINUE: &str = r#"trap '' TSTP; while sleep 0.2; kill -CONT "$1"; do :; done"#;

/// Gives the shell its prompt back, and returns a moment later.
pub fn go_to_background() -> io::Result<()> {
    let mut waker = Command::new("/bin/sh")
        .args(["-c", CONTINUE, "sh", &std::process::id().to_string()])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let stopped = signal_hook::low_level::raise(SIGSTOP);
    waker.kill()?;
    waker.wait()?;
    stopped
}

/// For a command with no screen.
pub fn go_to_background_on_ctrl_z() -> io::Result<()> {
    let mut signals = Signals::new([SIGTSTP])?;
    std::thread::spawn(move || {
        for _ in signals.forever() {
            // If that fails we stay in the foreground, which stalls no one.
            if let Err(error) = go_to_background() {
                log::warn!("cannot go to the background: {error}");
            }
        }
    });
    Ok(())
}

/// Whether another job has the terminal. Reading it or changing its modes would then stop us.
pub fn is_in_background() -> bool {
    tcgetpgrp(io::stdout()).is_ok_and(|owner| owner != getpgrp())
}

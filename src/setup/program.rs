//! An agent's installed program, and short runs of it that ask what it would do.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process_group};

use super::{Agent, shown};

const PATIENCE: Duration = Duration::from_secs(30);

/// The agent itself, and not a wrapper. A wrapper may ignore its arguments and set to work, so it
/// is never asked.
pub struct Program {
    path: PathBuf,
}

/// A short run of an agent. Dropping it ends the run.
pub struct Probe {
    child: Child,
    lines: Receiver<String>,
    deadline: Instant,
}

impl Program {
    /// `name` is a path, or is looked up in `PATH`.
    pub fn find(agent: Agent, name: &OsStr) -> Result<Program> {
        let path =
            which::which(name).with_context(|| format!("{} was not found", name.display()))?;
        let real = path.canonicalize()?;
        let package = Path::new("node_modules").join(agent.npm_package());
        let is_npm_launcher = real.ancestors().any(|folder| folder.ends_with(&package));
        ensure!(
            is_npm_launcher || !is_script(&real),
            "{} is a script, and what it passes on to {} cannot be known",
            shown(&path),
            agent.name()
        );
        Ok(Program { path })
    }

    pub fn command(&self) -> Command {
        Command::new(&self.path)
    }
}

impl Probe {
    pub fn start(command: &mut Command) -> Result<Probe> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
        let mut child = command
            .spawn()
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let stdout = child.stdout.take().expect("stdout is piped");
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            for line in BufReader::new(stdout).lines().map_while(Result::ok) {
                sender.send(line).ok();
            }
        });
        Ok(Probe { child, lines, deadline: Instant::now() + PATIENCE })
    }

    /// A program that has ended shows by giving no answer.
    pub fn write_line(&mut self, line: &str) {
        if let Some(stdin) = &mut self.child.stdin {
            writeln!(stdin, "{line}").ok();
        }
    }

    /// None once the program has ended, or has taken too long.
    pub fn read_line(&mut self) -> Option<String> {
        let left = self.deadline.checked_duration_since(Instant::now())?;
        self.lines.recv_timeout(left).ok()
    }

    /// Closes the program's input, and waits for it to end.
    pub fn finish(&mut self) {
        self.child.stdin = None;
        while self.read_line().is_some() {}
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.finish();
        kill_process_group(Pid::from_child(&self.child), Signal::KILL).ok();
        self.child.wait().ok();
    }
}

/// A shell also runs a text file that has no `#!` line, so this looks for the zero bytes in a
/// binary's header.
fn is_script(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(64).read_to_end(&mut start));
    read.is_err() || !start.contains(&0)
}

//! An agent's installed program, and short runs of it that ask what it would do.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use super::error::WiringError;
use super::file::{SettingsFile, shown};

const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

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
    /// `name` is a path, or is looked up in `PATH`. A script counts as the agent itself only if it
    /// is the launcher in `npm_package`. `agent` is its title, for the error.
    pub fn find(
        name: &OsStr,
        agent: &'static str,
        npm_package: &str,
    ) -> Result<Program, WiringError> {
        let path = which::which(name).map_err(|cause| WiringError::NotFound {
            program: name.display().to_string(),
            cause,
        })?;
        let real = path.canonicalize()?;
        let package = Path::new("node_modules").join(npm_package);
        let is_npm_launcher = real.ancestors().any(|folder| folder.ends_with(&package));
        if !is_npm_launcher && is_script(&real) {
            return Err(WiringError::Wrapper { program: shown(&path), agent });
        }
        Ok(Program { path })
    }

    /// The version of the npm package that the program is in. Nothing is run.
    pub fn npm_version(&self) -> Option<String> {
        let real = self.path.canonicalize().ok()?;
        let manifest =
            real.ancestors().map(|above| above.join("package.json")).find(|it| it.exists())?;
        Some(SettingsFile::read(&manifest).ok()?.value["version"].as_str()?.to_owned())
    }

    pub fn command(&self) -> Command {
        Command::new(&self.path)
    }
}

impl Probe {
    pub fn start(command: &mut Command) -> Result<Probe, WiringError> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
        let mut child = command.spawn().map_err(|cause| WiringError::CannotStart {
            program: command.get_program().display().to_string(),
            cause,
        })?;
        let stdout = child.stdout.take().expect("stdout is piped");
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            for line in BufReader::new(stdout).lines().map_while(Result::ok) {
                sender.send(line).ok();
            }
        });
        Ok(Probe { child, lines, deadline: Instant::now() + PROBE_TIMEOUT })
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

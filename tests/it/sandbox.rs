//! Runs the binary with an empty environment and a home of its own.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_spanwatch");

pub struct Sandbox {
    home: tempfile::TempDir,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox { home: tempfile::tempdir().unwrap() }
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// Writes a file in the home, and the folders above it.
    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.home().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        path
    }

    /// The whole environment of the program under test.
    pub fn environment(&self) -> [(&'static str, &OsStr); 6] {
        let home = self.home().as_os_str();
        [
            ("HOME", home),
            ("XDG_RUNTIME_DIR", home),
            ("TMPDIR", home),
            ("SPANWATCH_SYSTEM_ROOT", home),
            ("TZ", "UTC".as_ref()),
            ("TERM", "xterm-256color".as_ref()),
        ]
    }

    pub fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        self.program(BINARY, args)
    }

    pub fn program(
        &self,
        program: impl AsRef<OsStr>,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Command {
        let mut command = Command::new(program);
        command
            .args(args)
            .env_clear()
            .envs(self.environment())
            .current_dir(self.home())
            .stdin(Stdio::null());
        command
    }

    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Output {
        self.command(args).output().unwrap()
    }

    /// The JSON that a command prints for these paths. It must succeed.
    pub fn json(&self, command: &[&str], paths: &[PathBuf]) -> Value {
        let output = self
            .run(command.iter().map(OsStr::new).chain(paths.iter().map(|path| path.as_os_str())));
        assert!(
            output.status.success(),
            "{command:?} {paths:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        serde_json::from_slice(&output.stdout).unwrap()
    }

    pub fn summary(&self, paths: &[PathBuf]) -> Value {
        self.json(&["summary", "--json", "--steps"], paths)
    }
}

//! Claude Code's program, and which version is installed.

use std::ffi::OsStr;

use crate::api::wiring::{Probe, Program, WiringError};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32, pub u32);

pub fn find_program(name: &OsStr) -> Result<Program, WiringError> {
    Program::find(name, "Claude Code", "@anthropic-ai/claude-code")
}

impl Version {
    /// None if the program is not there, is a wrapper, or does not say.
    pub fn of(program: &OsStr) -> Option<Version> {
        let started = find_program(program)
            .and_then(|program| Probe::start(program.command().arg("--version")));
        let line = match started {
            Ok(mut probe) => probe.read_line()?,
            Err(error) => {
                log::debug!("the version of Claude Code is unknown: {error}");
                return None;
            }
        };
        // It prints `2.1.358 (Claude Code)`.
        let mut numbers = line.split(['.', ' ', '-']).map(|number| number.parse().ok());
        Some(Version(numbers.next()??, numbers.next()??, numbers.next()??))
    }
}

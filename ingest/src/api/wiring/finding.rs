//! What `doctor` gives a wiring, and gets from it.

use std::net::SocketAddr;

#[derive(PartialEq)]
pub struct Finding {
    pub level: Level,
    /// For scripts. docs/setup.md lists the codes.
    pub code: &'static str,
    pub explanation: String,
    pub fixes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Ok,
    /// Data arrives, but later or thinner than it could.
    Note,
    /// Something that is meant to arrive does not.
    Problem,
}

/// Where exporters have to send.
pub struct Expected {
    pub addresses: Vec<SocketAddr>,
    /// The one that fixes name.
    pub url: String,
    pub needs_token: bool,
}

impl Finding {
    pub fn new(level: Level, code: &'static str, explanation: impl Into<String>) -> Finding {
        Finding { level, code, explanation: explanation.into(), fixes: Vec::new() }
    }

    pub fn ok(code: &'static str, explanation: impl Into<String>) -> Finding {
        Finding::new(Level::Ok, code, explanation)
    }

    pub fn note(code: &'static str, explanation: impl Into<String>) -> Finding {
        Finding::new(Level::Note, code, explanation)
    }

    pub fn problem(code: &'static str, explanation: impl Into<String>) -> Finding {
        Finding::new(Level::Problem, code, explanation)
    }

    pub fn fix(mut self, fix: impl Into<String>) -> Finding {
        self.fixes.push(fix.into());
        self
    }
}

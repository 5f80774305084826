//! Finds the agent or format that something belongs to.

use std::net::SocketAddr;
use std::path::Path;

use spanwatch_model::insight::Shell;
use spanwatch_model::{Session, ToolClass};

use super::agent::{Agent, Formats};
use super::format::{DatabaseFormat, Document, Lookup, NewProducer, Origin, RecordFormat};
use super::inlet::{Results, ResultsLookup};
use super::permissions::Permissions;
use super::places::{Home, Places};
use super::roster::{HookedAgent, Roster};
use super::running::{self, RunningCommand};
use super::wiring::{Settings, Variables, otel};
use crate::wire::json::{self, Object};

/// Agents are asked first and in order, and the first to recognise something reads it.
pub struct Registry {
    pub agents: &'static [&'static dyn Agent],
    /// Formats that belong to no one agent.
    pub standards: &'static [Formats],
}

impl Registry {
    pub fn homes(&self, places: &Places) -> Vec<Home> {
        self.agents.iter().flat_map(|agent| agent.homes(places)).collect()
    }

    /// See [`Agent::provider`].
    pub fn provider_of(&self, agent: &str) -> Option<&'static str> {
        self.agents.iter().find(|known| known.name() == agent)?.provider()
    }

    /// What to type in a shell to go on with a session. Ids and folders are untrusted, so there is
    /// none for one that a shell or a terminal could take for more than a word.
    pub fn resume_command(&self, agent: &str, id: &str, cwd: Option<&str>) -> Option<String> {
        let resume = self.agents.iter().find(|known| known.name() == agent)?.resume()?;
        let is_plain = id.starts_with(|first: char| first.is_ascii_alphanumeric())
            && id.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter));
        if !is_plain {
            return None;
        }
        match cwd {
            Some(cwd) if cwd.contains(char::is_control) => None,
            Some(cwd) if cwd.starts_with('/') => {
                Some(format!("cd {} && {resume} {id}", shlex::try_quote(cwd).ok()?))
            }
            _ => Some(format!("{resume} {id}")),
        }
    }

    /// See [`Agent::permissions`].
    pub fn permissions_of(&self, agent: &str) -> Option<&'static dyn Permissions> {
        self.agents.iter().find(|known| known.name() == agent)?.permissions()
    }

    /// The end of what one of [`Session::shells`] has printed. See [`Agent::output_file`].
    pub fn running_output(
        &self,
        places: &Places,
        session: &Session,
        shell: &Shell,
    ) -> Option<String> {
        let name = session.about.agent.get()?;
        let agent = self.agents.iter().find(|known| known.name() == name)?;
        let shells = session.shells();
        let background_ids: Vec<&str> = shells.iter().filter_map(|it| it.id.as_deref()).collect();
        // Nothing would say which output is whose.
        if shell.id.is_none() && shells.len() - background_ids.len() > 1 {
            return None;
        }
        let command = RunningCommand {
            session: session.about.id.get()?,
            cwd: session.about.cwd.get()?,
            id: shell.id.as_deref(),
            background_ids: &background_ids,
            started: shell.call.within(session).start(),
        };
        running::tail(&agent.output_file(places, &command)?).ok()
    }

    /// The variables that point any SDK at `address`, and every agent that variables can point.
    pub fn variables(&self, address: SocketAddr) -> Variables {
        let mut all = otel::variables(&Settings::default(), address, &otel::SDK_INTERVALS);
        for wiring in self.agents.iter().filter_map(|agent| agent.wiring()) {
            for variable in wiring.variables(address) {
                if !all.contains(&variable) {
                    all.push(variable);
                }
            }
        }
        all
    }

    fn formats(&self) -> impl Iterator<Item = Formats> {
        self.agents.iter().map(|agent| agent.formats()).chain(self.standards.iter().copied())
    }
}

impl Roster for Registry {
    fn tool_class(&self, name: &str) -> Option<ToolClass> {
        let mut own = self.agents.iter().flat_map(|agent| agent.tools());
        own.find(|(known, _)| name == *known).map(|(_, class)| *class)
    }

    fn hooked_agents(&self) -> Vec<HookedAgent> {
        let hooked =
            |agent: &&dyn Agent| Some(HookedAgent { name: agent.name(), protocol: agent.hooks()? });
        self.agents.iter().filter_map(hooked).collect()
    }
}

impl Lookup for Registry {
    /// An agent that owns the file is asked before the others.
    fn record_format(&self, json: &str, origin: &Origin) -> Option<&'static RecordFormat> {
        let members: Object<'_> = json::read(json).ok()?;
        let path = origin.path.as_deref();
        let owners = self.agents.iter().filter(|agent| path.is_some_and(|path| agent.owns(path)));
        let formats = owners.map(|agent| agent.formats()).chain(self.formats());
        let mut all = formats.flat_map(|formats| formats.records);
        all.find(|format| (format.recognises)(&members)).copied()
    }

    fn database_format(&self, tables: &[String]) -> Option<&'static DatabaseFormat> {
        let mut all = self.formats().flat_map(|formats| formats.databases);
        all.find(|format| (format.recognises)(tables)).copied()
    }

    fn open_document(&self, origin: &Origin, head: &[u8]) -> Option<Box<dyn Document>> {
        self.formats().flat_map(|formats| formats.documents).find_map(|open| open(origin, head))
    }

    fn producers(&self) -> Vec<NewProducer> {
        self.formats().flat_map(|formats| formats.otlp).copied().collect()
    }
}

impl ResultsLookup for Registry {
    fn open_results(&self, path: &Path, named: &Path) -> Option<Box<dyn Results>> {
        self.formats().flat_map(|formats| formats.results).find_map(|open| open(path, named))
    }
}

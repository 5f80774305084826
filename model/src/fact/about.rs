//! What is known about a session as a whole.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::channel::Channels;
use super::content::Switch;
use super::evaluation::Evaluation;
use super::time::{Time, earliest};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct About {
    pub id: Ranked,
    pub agent: Ranked,
    pub version: Ranked,
    pub title: Ranked,
    pub cwd: Ranked,
    /// The git branch that it was on last.
    pub branch: Ranked,
    /// Each branch, by the time from which the session was on it.
    pub checkouts: BTreeMap<Time, Box<str>>,
    /// What tells its latest process from others. One process can have several sessions in turn.
    pub process: Ranked,
    /// That process's place in tmux, as `session:@window.%pane`.
    pub pane: Ranked,
    pub context_window: Option<u32>,
    /// When its file was created. Of two sessions with the same request, the younger one holds the
    /// copy.
    pub born: Option<Time>,
    /// The switches that the data proves to be on, and that are therefore never advised.
    pub switches_on: BTreeSet<&'static Switch>,
    /// Those that are known to work, whether or not they have told of a node yet.
    pub channels: Channels,
    /// Set when the session is an attempt of an eval.
    pub eval: Option<Arc<Evaluation>>,
    pub settings_file: Option<&'static SettingsFile>,
}

/// A JSON file in which an agent takes environment variables, as an object under `key`.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SettingsFile {
    pub path: &'static str,
    pub key: &'static str,
}

/// Text for which several sources compete. The highest rank wins.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ranked(Option<(Rank, Box<str>)>);

/// How far a source is believed, least first. A position is anything that grows along the source,
/// such as a record's offset or time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Rank {
    /// A guess, or what a subagent says about itself.
    Fallback,
    /// Said in passing by a channel that is about something else.
    Mentioned,
    /// Said outright, but not by the session's main source.
    Stated,
    /// Said by the session's own main file or stream.
    Own,
    /// The same, for a value that the agent revises, such as a title. The last position wins.
    Latest(u64),
    /// The same, for a value that drifts, such as the working directory. The first position wins.
    Earliest(Reverse<u64>),
    /// Set by a person. The last position wins.
    Chosen(u64),
    /// Set by whatever ran the session, as an eval names its attempt.
    Imposed,
}

impl About {
    pub fn new(agent: &str, id: &str) -> About {
        About {
            agent: Ranked::new(Rank::Own, Some(agent)),
            id: Ranked::new(Rank::Own, Some(id)),
            ..About::default()
        }
    }

    /// The session is on this branch from `at` on.
    pub fn checkout(branch: &str, at: Time) -> About {
        About {
            branch: Ranked::new(Rank::Latest(at.nanos() as u64), Some(branch)),
            checkouts: BTreeMap::from([(at, branch.into())]),
            ..About::default()
        }
    }

    pub fn branch_at(&self, time: Time) -> Option<&str> {
        let latest = self.checkouts.range(..=time).next_back();
        match latest.or(self.checkouts.first_key_value()) {
            Some((_, branch)) if branch.is_empty() => None,
            Some((_, branch)) => Some(branch),
            None => self.branch.get(),
        }
    }

    pub(crate) fn absorb(&mut self, other: About) {
        self.id.absorb(other.id);
        self.agent.absorb(other.agent);
        self.version.absorb(other.version);
        self.title.absorb(other.title);
        self.cwd.absorb(other.cwd);
        self.branch.absorb(other.branch);
        self.process.absorb(other.process);
        self.pane.absorb(other.pane);
        for (at, branch) in other.checkouts {
            let known = self.checkouts.entry(at).or_default();
            if branch > *known {
                *known = branch;
            }
        }
        self.context_window = self.context_window.max(other.context_window);
        self.born = earliest(self.born, other.born);
        self.switches_on.extend(other.switches_on);
        self.channels = self.channels | other.channels;
        if let Some(theirs) = other.eval
            && self.eval.as_ref().is_none_or(|mine| theirs.merit() >= mine.merit())
        {
            self.eval = Some(theirs);
        }
        self.settings_file = self.settings_file.max(other.settings_file);
    }
}

impl Ranked {
    pub fn new(rank: Rank, text: Option<impl AsRef<str>>) -> Ranked {
        match text {
            Some(text) if !text.as_ref().is_empty() => Ranked(Some((rank, text.as_ref().into()))),
            _ => Ranked(None),
        }
    }

    pub fn get(&self) -> Option<&str> {
        self.0.as_ref().map(|(_, text)| &**text)
    }

    pub fn absorb(&mut self, other: Ranked) {
        if other > *self {
            *self = other;
        }
    }
}

//! What readers hand to the model.

use std::collections::BTreeSet;

use crate::time::earliest;
use crate::{Channel, Fact, Field, Handover, Key, Presence, Remedy, Switch, Time, Usage};

/// Observations, each addressed to a session by a key of role [`crate::Role::Session`] or
/// [`crate::Role::Trace`].
pub type Batch = Vec<(Key, Observation)>;

#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    Fact(Fact),
    /// A fact that names no session. It waits in the addressed one, which stands for its process,
    /// until anything is addressed to its trace. It must have the trace as one of its keys or
    /// parents.
    Stray {
        trace: Key,
        fact: Fact,
    },
    /// The addressed session and this one are the same: a subagent's thread and its parent's, or a
    /// trace and its owner.
    SameSession(Key),
    Delegation(crate::Delegation),
    Handover(Handover),
    About(Box<About>),
    Presence(Presence),
    /// The source is a finished one, such as a saved run, and covers the time up to this.
    Over(Time),
    /// A record's number in a series that its process counts from zero. A hole in the series is a
    /// lost export.
    Numbered {
        number: u64,
        at: Time,
    },
    /// The turn that began `at` went on from this point of the conversation. If a later turn goes
    /// on from the same point, the conversation was rewound, and the turns from the one to the
    /// other are abandoned.
    Continues {
        point: Key,
        at: Time,
    },
    Report(Box<Report>),
    Gap(SessionGap),
}

/// What is known about a session as a whole.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct About {
    pub id: Ranked,
    pub agent: Ranked,
    pub version: Ranked,
    pub title: Ranked,
    pub cwd: Ranked,
    pub context_window: Option<u32>,
    /// When its file was created. Of two sessions with the same request, the younger one holds the
    /// copy.
    pub born: Option<Time>,
    /// The switches that the data proves to be on, and that are therefore never advised.
    pub switches_on: BTreeSet<&'static Switch>,
    /// Set when the session is an attempt of an eval.
    pub eval: Option<std::sync::Arc<crate::Evaluation>>,
    pub settings_file: Option<&'static SettingsFile>,
}

/// A JSON file in which an agent takes environment variables, as an object under `key`.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SettingsFile {
    pub path: &'static str,
    pub key: &'static str,
}

/// Text for which several sources compete. The highest rank wins.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ranked(Option<(u64, Box<str>)>);

/// A producer's own total for a stretch of a session. Reports of one channel add up, unless they
/// share a key.
///
/// A session's totals are at least what each channel reports, except that metrics count only when
/// nothing else does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub key: Key,
    pub channel: Channel,
    pub at: Option<Time>,
    pub usage: Usage,
    pub llm_requests: Option<u64>,
}

/// Something missing that belongs to no node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SessionGap {
    pub field: Field,
    pub remedy: &'static Remedy,
    /// Tells one occurrence from another, so that reading twice counts once.
    pub key: Key,
}

impl Ranked {
    pub fn new(rank: u64, text: Option<impl AsRef<str>>) -> Ranked {
        Ranked(
            text.map(|text| (rank, Box::<str>::from(text.as_ref())))
                .filter(|(_, text)| !text.is_empty()),
        )
    }

    pub fn get(&self) -> Option<&str> {
        self.0.as_ref().map(|(_, text)| &**text)
    }

    fn absorb(&mut self, other: Ranked) {
        if other > *self {
            *self = other;
        }
    }
}

impl About {
    /// The rank of what a session's own main file or stream says. Use less for a subagent's or a
    /// guess.
    pub const OWN: u64 = 1 << 32;

    pub fn new(agent: &str, id: &str) -> About {
        About {
            agent: Ranked::new(About::OWN, Some(agent)),
            id: Ranked::new(About::OWN, Some(id)),
            ..About::default()
        }
    }

    pub(crate) fn absorb(&mut self, other: About) {
        self.id.absorb(other.id);
        self.agent.absorb(other.agent);
        self.version.absorb(other.version);
        self.title.absorb(other.title);
        self.cwd.absorb(other.cwd);
        self.context_window = self.context_window.max(other.context_window);
        self.born = earliest(self.born, other.born);
        self.switches_on.extend(other.switches_on);
        self.eval = self.eval.take().into_iter().chain(other.eval).max_by_key(|eval| eval.merit());
        self.settings_file = self.settings_file.max(other.settings_file);
    }
}

impl Report {
    pub(crate) fn absorb(&mut self, other: Report) {
        self.at = self.at.max(other.at);
        self.usage = self.usage.larger(&other.usage);
        self.llm_requests = self.llm_requests.max(other.llm_requests);
    }
}

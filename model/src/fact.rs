//! What one channel says about one thing.

use bitflags::bitflags;
use compact_str::CompactString;
use smallvec::SmallVec;
use thin_vec::ThinVec;

use crate::{Channel, Content, Dialect, Field, Key, Location, Role, Time, Usage};

/// A statement about a turn, request, call or other node. Facts that share a key are about the same
/// node.
///
/// Readers build one with [`Fact::new`] and the methods after it, which accept unknown values and
/// leave them unknown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fact {
    pub kind: Kind,
    pub dialect: &'static Dialect,
    pub flags: Flags,
    /// Sorted, and never empty.
    pub(crate) keys: Keys,
    /// Sorted, which puts the nearest kind of parent first.
    pub(crate) parents: Keys,
    /// The producer's id. Only a node that has none is paired with another channel's by name and
    /// time.
    pub id: CompactString,
    /// A tool's, model's, agent's or span's name.
    pub name: CompactString,
    pub class: Option<ToolClass>,
    pub start: Option<Time>,
    pub end: Option<Time>,
    pub outcome: Option<Outcome>,
    /// Failed attempts before this request's last one.
    pub retries: u16,
    pub usage: Option<Box<Usage>>,
    pub(crate) contents: ThinVec<Content>,
    pub(crate) notes: ThinVec<(&'static str, CompactString)>,
    /// See [`Fact::sighting`]. It is boxed because most facts have none.
    pub(crate) sighted: Option<Box<(Key, Time)>>,
    /// The newest raw record behind this fact.
    pub record: Option<Location>,
}

pub(crate) type Keys = SmallVec<[Key; 2]>;

/// When facts about one node disagree, the kind that comes first here wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// An interaction: a prompt and all the work that it caused. Always a root.
    Turn,
    Subagent,
    Tool,
    Request,
    /// Blocked on the user. It is a human prompt when it has [`Flags::ASKED`].
    Wait,
    Execution,
    /// Something that a person typed. The one that opened its turn merges into it; later ones are
    /// rows of their own.
    Prompt,
    /// A hook, guardrail, handoff, compaction or application span.
    Other,
}

/// When facts disagree, the outcome that comes last here wins: it is the more specific one. For a
/// wait, `Completed` is approved or answered, `Unfinished` is unanswered and `Rejected` is denied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Completed,
    Failed,
    Unfinished,
    Rejected,
}

/// What a tool does, whatever its agent calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ToolClass {
    Shell,
    FileRead,
    FileEdit,
    FileWrite,
    Search,
    WebFetch,
    WebSearch,
    Subagent,
    Mcp,
    Question,
    Todo,
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u32 {
        /// A request outside the conversation, for a title or a compaction.
        const SIDE = 1;
        /// Copied from another session, as in a fork. It is shown but not counted.
        const INHERITED = 1 << 1;
        /// It goes on when its parent ends, as a background subagent does.
        const DETACHED = 1 << 2;
        /// A person, or a hook in their place, was asked. No rule settled this wait.
        const ASKED = 1 << 3;
        const QUESTION = 1 << 4;
        const SIGN_IN = 1 << 5;
        /// A turn that a slash command opened.
        const COMMAND = 1 << 6;
        /// A turn that the agent's own machinery opened, such as a subagent's report.
        const INJECTED = 1 << 7;
        /// A request that stopped to run tools, so its turn is not over.
        const CONTINUES = 1 << 8;
        /// A framework's internal step, folded away by default.
        const BOOKKEEPING = 1 << 9;
        /// A request keyed by an `id` that is unique across sessions, so that a second session with
        /// it holds a copy.
        const GLOBAL_ID = 1 << 10;
        /// A span that is only structure: as a turn it is no prompt, and as a parent it ends
        /// nothing.
        const PLAIN = 1 << 11;
        const COMPACTION = 1 << 12;
        const START_ESTIMATED = 1 << 13;
        const END_ESTIMATED = 1 << 14;
        /// Known only because a child names it. Cleared by any fact without this flag.
        const IMPLIED = 1 << 15;
        /// A subagent or prompted turn only if the tree bears that out. Cleared by any fact without
        /// this flag.
        const TENTATIVE = 1 << 16;
        /// A turn that stands for a trace. Its prompt is found in its requests, and with none it
        /// continues another.
        const TRACE = 1 << 27;
        /// An agent's span in such a turn. It is a subagent if it turns out to be under a call.
        const AGENT = 1 << 29;
        /// Its input ends with results or an answer, and so holds no new prompt.
        const RESUMES = 1 << 30;
        /// A call's way through a protocol. It is a call only if no other call's span is around it.
        const HOP = 1 << 31;
        /// A wait at a breakpoint. The call can still be asked about afterwards.
        const STOP = 1 << 21;

        // The rest are set by derivation, never by readers.
        /// Facts with no id in common were paired by name and time.
        const JOINED_BY_GUESS = 1 << 17;
        /// Its parent was chosen by time.
        const PLACED_BY_GUESS = 1 << 18;
        /// It is over, but nothing says when it ended.
        const UNTIMED = 1 << 19;
        /// Seen at a moment before its end, so its results are hidden.
        const REWOUND = 1 << 20;
        /// Bookkeeping whose failure only repeats that of the call around it, or of the work inside
        /// it.
        const ECHO = 1 << 26;
        /// A turn that proved to be a subagent's work, and is shown as that subagent.
        const DELEGATED = 1 << 28;
    }
}

impl Flags {
    const UNANIMOUS: Flags = Flags::IMPLIED.union(Flags::TENTATIVE);
    /// Those that say what a node is, as opposed to how its facts are to be put together.
    pub const EXPORTED: Flags = Flags::SIDE
        .union(Flags::DETACHED)
        .union(Flags::ASKED)
        .union(Flags::QUESTION)
        .union(Flags::SIGN_IN)
        .union(Flags::COMMAND)
        .union(Flags::INJECTED)
        .union(Flags::BOOKKEEPING)
        .union(Flags::COMPACTION)
        .union(Flags::ESTIMATED);
    pub const ESTIMATED: Flags = Flags::START_ESTIMATED.union(Flags::END_ESTIMATED);

    pub(crate) fn merged(self, other: Flags) -> Flags {
        (self | other).difference(Flags::UNANIMOUS) | (self & other)
    }
}

impl Fact {
    /// The labels of the notes that bear on a request's price.
    pub const PRICE_NOTES: [&str; 5] =
        ["provider", "service tier", "speed", "region", "web searches"];

    /// The label of the note that names a span's instrumentation.
    pub const LIBRARY: &'static str = "library";

    pub fn new(kind: Kind, dialect: &'static Dialect, key: Key) -> Fact {
        Fact {
            kind,
            dialect,
            flags: Flags::empty(),
            keys: smallvec::smallvec![key],
            parents: Keys::new(),
            id: CompactString::default(),
            name: CompactString::default(),
            class: None,
            start: None,
            end: None,
            outcome: None,
            retries: 0,
            usage: None,
            contents: ThinVec::new(),
            notes: ThinVec::new(),
            sighted: None,
            record: None,
        }
    }

    /// Adds another key that this node goes by.
    pub fn also(mut self, key: impl Into<Option<Key>>) -> Fact {
        key.into().into_iter().for_each(|key| insert_sorted(&mut self.keys, key));
        self
    }

    /// Adds a possible parent. Name every one that is known: the nearest that exists is used.
    pub fn under(mut self, parent: impl Into<Option<Key>>) -> Fact {
        parent.into().into_iter().for_each(|key| insert_sorted(&mut self.parents, key));
        self
    }

    /// Makes this one sighting of a call, or of its approval, whose id other calls may have too.
    /// Its own key must name only this sighting. Derivation works out which sightings are of one
    /// call.
    pub fn sighting(self, call_id: &str, at: Option<Time>) -> Fact {
        if call_id.is_empty() {
            return self;
        }
        // Naming the id as a parent brings all its sightings into one group.
        let id = Key::new(Role::Tool, call_id);
        Fact { sighted: Some(Box::new((id, at.unwrap_or(Time::MAX)))), ..self.under(id) }
    }

    pub fn id(self, id: impl AsRef<str>) -> Fact {
        Fact { id: id.as_ref().into(), ..self }
    }

    pub fn named(self, name: impl AsRef<str>) -> Fact {
        Fact { name: name.as_ref().into(), ..self }
    }

    pub fn from(self, start: impl Into<Option<Time>>) -> Fact {
        Fact { start: start.into(), ..self }
    }

    pub fn until(self, end: impl Into<Option<Time>>) -> Fact {
        Fact { end: end.into(), ..self }
    }

    pub fn ended(self, outcome: impl Into<Option<Outcome>>) -> Fact {
        Fact { outcome: outcome.into(), ..self }
    }

    pub fn flagged(self, flags: Flags) -> Fact {
        Fact { flags: self.flags | flags, ..self }
    }

    pub fn flagged_if(self, condition: bool, flags: Flags) -> Fact {
        if condition { self.flagged(flags) } else { self }
    }

    pub fn used(self, usage: impl Into<Option<Usage>>) -> Fact {
        Fact {
            usage: usage.into().filter(|usage| *usage != Usage::default()).map(Box::new),
            ..self
        }
    }

    pub fn with(mut self, contents: impl IntoIterator<Item = Content>) -> Fact {
        contents.into_iter().for_each(|content| self.add_content(content));
        self
    }

    /// Adds a short labelled value for the detail pane.
    pub fn note(mut self, label: &'static str, value: Option<impl AsRef<str>>) -> Fact {
        value.into_iter().for_each(|value| self.add_note(label, value.as_ref().into()));
        self
    }

    pub fn channel(&self) -> Channel {
        self.dialect.channel
    }

    pub fn keys(&self) -> &[Key] {
        &self.keys
    }

    /// Sorted by field, then slot.
    pub fn contents(&self) -> &[Content] {
        &self.contents
    }

    pub fn pieces(&self, field: Field) -> &[Content] {
        let rest = &self.contents[self.contents.partition_point(|content| content.field < field)..];
        &rest[..rest.partition_point(|content| content.field == field)]
    }

    pub fn notes(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.notes.iter().map(|(label, value)| (*label, value.as_str()))
    }

    /// Takes in another fact of the same channel about the same node.
    ///
    /// Every rule here is commutative, associative and idempotent. That is what makes the tree
    /// independent of the order and repetition of its input, so a new field needs such a rule too.
    pub(crate) fn absorb(&mut self, other: Fact) {
        let mut flags = self.flags.merged(other.flags);
        let exact = |fact: &Fact, flag| !fact.flags.contains(flag);
        let start = [&*self, &other]
            .into_iter()
            .filter_map(|f| Some((!exact(f, Flags::START_ESTIMATED), f.start?)))
            .min();
        flags.set(Flags::START_ESTIMATED, start.is_some_and(|(estimated, _)| estimated));
        let end = if (self.kind, other.kind) == (Kind::Wait, Kind::Wait) {
            // The first answer is the one that counted: a hook's late denial is logged for a call
            // that ran.
            let decision = |fact: &&Fact| {
                (fact.outcome.is_none(), fact.end.unwrap_or(Time::MAX), fact.outcome)
            };
            let first = std::cmp::min_by_key(&*self, &other, decision);
            let (outcome, end) =
                (first.outcome, first.end.map(|end| (exact(first, Flags::END_ESTIMATED), end)));
            self.outcome = outcome;
            end
        } else {
            self.outcome = self.outcome.max(other.outcome);
            [&*self, &other]
                .into_iter()
                .filter_map(|f| Some((exact(f, Flags::END_ESTIMATED), f.end?)))
                .max()
        };
        flags.set(Flags::END_ESTIMATED, end.is_some_and(|(exact, _)| !exact));
        (self.flags, self.start, self.end) =
            (flags, start.map(|(_, time)| time), end.map(|(_, time)| time));

        self.kind = self.kind.min(other.kind);
        self.dialect = self.dialect.min(other.dialect);
        self.class = self.class.max(other.class);
        self.retries = self.retries.max(other.retries);
        self.record = self.record.max(other.record);
        self.sighted = self.sighted.take().into_iter().chain(other.sighted).min();
        if other.id > self.id {
            self.id = other.id;
        }
        if other.name > self.name {
            self.name = other.name;
        }
        match (&mut self.usage, other.usage) {
            (Some(mine), Some(theirs)) => **mine = mine.larger(&theirs),
            (mine @ None, theirs) => *mine = theirs,
            (Some(_), None) => {}
        }
        other.keys.into_iter().for_each(|key| insert_sorted(&mut self.keys, key));
        other.parents.into_iter().for_each(|key| insert_sorted(&mut self.parents, key));
        other.contents.into_iter().for_each(|content| self.add_content(content));
        other.notes.into_iter().for_each(|(label, value)| self.add_note(label, value));
    }

    fn add_content(&mut self, content: Content) {
        match self
            .contents
            .binary_search_by_key(&(content.field, content.slot), |c| (c.field, c.slot))
        {
            Ok(index) if content.merit() > self.contents[index].merit() => {
                self.contents[index] = content
            }
            Ok(_) => {}
            Err(index) => {
                // Most nodes have one or two pieces, and there are many nodes.
                self.contents.reserve_exact(1);
                self.contents.insert(index, content);
            }
        }
    }

    fn add_note(&mut self, label: &'static str, value: CompactString) {
        match self.notes.binary_search_by_key(&label, |(label, _)| label) {
            Ok(index) if value > self.notes[index].1 => self.notes[index].1 = value,
            Ok(_) => {}
            Err(index) => {
                self.notes.reserve_exact(1);
                self.notes.insert(index, (label, value));
            }
        }
    }
}

fn insert_sorted(keys: &mut Keys, key: Key) {
    if let Err(index) = keys.binary_search(&key) {
        keys.insert(index, key);
    }
}

impl Kind {
    pub const ALL: [Kind; 8] = [
        Kind::Turn,
        Kind::Subagent,
        Kind::Tool,
        Kind::Request,
        Kind::Wait,
        Kind::Execution,
        Kind::Prompt,
        Kind::Other,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Kind::Turn => "turn",
            Kind::Subagent => "subagent",
            Kind::Tool => "tool",
            Kind::Request => "request",
            Kind::Wait => "wait",
            Kind::Execution => "execution",
            Kind::Prompt => "prompt",
            Kind::Other => "other",
        }
    }
}

impl ToolClass {
    pub fn name(self) -> &'static str {
        match self {
            ToolClass::Shell => "shell",
            ToolClass::FileRead => "file_read",
            ToolClass::FileEdit => "file_edit",
            ToolClass::FileWrite => "file_write",
            ToolClass::Search => "search",
            ToolClass::WebFetch => "web_fetch",
            ToolClass::WebSearch => "web_search",
            ToolClass::Subagent => "subagent",
            ToolClass::Mcp => "mcp",
            ToolClass::Question => "question",
            ToolClass::Todo => "todo",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_flags_share_a_bit() {
        assert_eq!(
            Flags::all().bits().count_ones() as usize,
            <Flags as bitflags::Flags>::FLAGS.len()
        );
    }
}

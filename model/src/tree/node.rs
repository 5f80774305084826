//! One node of a derived turn, and what can be asked of it alone.

use std::sync::Arc;
use std::time::Duration;

use super::detail::{Detail, Provenance, Step};
use super::totals::Totals;
use crate::fact::{
    Author, Channel, Content, Cost, Entity, Field, Hint, Key, Kind, Lifetime, Outcome, Precision,
    Purpose, Remedy, Time, ToolClass, Usage, WaitReason,
};

#[derive(Clone, Debug)]
pub struct Node {
    pub(crate) entity: Arc<Entity>,
    pub(crate) detail: Detail,
    pub(crate) provenance: Provenance,
    pub(crate) status: Status,
    pub(crate) start: Time,
    pub(crate) end: Option<Time>,
    pub(crate) is_rewound: bool,
    /// The list price, where the producer gave none.
    pub(crate) estimate: Option<Cost>,
    /// Its index in the turn. The root is its own parent.
    pub(crate) parent: u32,
    pub(crate) depth: u32,
    pub(crate) descendants: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    Running,
    /// A pending prompt, or the call that it holds up.
    Waiting,
    Completed,
    Failed,
    Rejected,
    Unfinished,
}

/// What a person was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PromptKind {
    Permission,
    Question,
    SignIn,
}

/// What it is.
impl Node {
    /// The facts behind it.
    pub fn entity(&self) -> &Arc<Entity> {
        &self.entity
    }

    pub fn key(&self) -> Key {
        self.entity.key()
    }

    pub fn name(&self) -> &str {
        self.entity.name()
    }

    pub fn kind(&self) -> Kind {
        self.detail.kind()
    }

    pub fn detail(&self) -> Detail {
        self.detail
    }

    pub fn provenance(&self) -> Provenance {
        self.provenance
    }

    /// Zero for the root.
    pub fn depth(&self) -> u32 {
        self.depth
    }

    /// For a turn or a prompt.
    pub fn author(&self) -> Option<Author> {
        match self.detail {
            Detail::Turn { author, .. } | Detail::Prompt { author } => Some(author),
            _ => None,
        }
    }

    /// For a call.
    pub fn class(&self) -> Option<ToolClass> {
        match self.detail {
            Detail::Tool { class, .. } => class,
            _ => None,
        }
    }

    /// For a wait.
    pub fn wait_reason(&self) -> Option<WaitReason> {
        match self.detail {
            Detail::Wait { reason, .. } => Some(reason),
            _ => None,
        }
    }

    /// Whether it is a request outside the conversation, as for a title or a compaction.
    pub fn is_side_call(&self) -> bool {
        matches!(self.detail, Detail::Request { purpose: Purpose::Side | Purpose::Compaction })
    }

    /// Whether it is a compaction, or the request that made one.
    pub fn is_compaction(&self) -> bool {
        matches!(
            self.detail,
            Detail::Request { purpose: Purpose::Compaction }
                | Detail::Other { step: Step::Compaction }
        )
    }

    pub fn is_bookkeeping(&self) -> bool {
        matches!(
            self.detail,
            Detail::Turn { is_bookkeeping: true, .. } | Detail::Other { step: Step::Bookkeeping }
        )
    }

    /// Whether it goes on when its parent ends, as a background subagent does.
    pub fn outlives_parent(&self) -> bool {
        match self.detail {
            Detail::Turn { lifetime, .. }
            | Detail::Subagent { lifetime }
            | Detail::Tool { lifetime, .. }
            | Detail::Wait { lifetime, .. } => lifetime != Lifetime::WithParent,
            _ => false,
        }
    }

    /// Whether it was copied from another session, and is counted there.
    pub fn is_copy(&self) -> bool {
        self.provenance.is_copy
    }

    /// Whether a person asked this, as opposed to a command, a report or a subagent's task.
    pub fn is_user_prompt(&self) -> bool {
        self.author() == Some(Author::Person)
            && !self.is_copy()
            && self.entity.content(Field::Prompt).is_some()
    }

    /// None unless it is a wait in which a person was asked.
    pub fn human_prompt(&self) -> Option<PromptKind> {
        let Detail::Wait { reason, is_asked: true, .. } = self.detail else { return None };
        Some(match reason {
            WaitReason::Permission | WaitReason::Breakpoint => PromptKind::Permission,
            WaitReason::Question => PromptKind::Question,
            WaitReason::SignIn => PromptKind::SignIn,
        })
    }
}

/// When it happened, and how it went.
impl Node {
    pub fn status(&self) -> Status {
        self.status
    }

    pub fn start(&self) -> Time {
        self.start
    }

    /// None while it is open.
    pub fn end(&self) -> Option<Time> {
        self.end
    }

    pub fn is_open(&self) -> bool {
        self.end.is_none()
    }

    /// Whether it is seen at a moment before its end, so that its results are hidden.
    pub fn is_rewound(&self) -> bool {
        self.is_rewound
    }

    /// Up to `now` for an open node, and unknown for one whose end was never seen.
    pub fn duration(&self, now: Time) -> Option<Duration> {
        let has_only_an_end =
            self.provenance.start == Precision::Estimated && self.end == Some(self.start);
        if self.provenance.is_untimed || has_only_an_end {
            return None;
        }
        Some(self.end.unwrap_or(now).since(self.start))
    }

    pub fn is_pending_prompt(&self) -> bool {
        self.kind() == Kind::Wait && self.status == Status::Waiting
    }

    /// For a human prompt: `approved`, `answered`, `denied`, `pending` or `unanswered`.
    pub fn answer(&self) -> &'static str {
        match self.status {
            Status::Completed if self.wait_reason() == Some(WaitReason::Question) => "answered",
            Status::Completed if self.entity.hints().has(Hint::AnswerUnknown) => "answered",
            Status::Completed => "approved",
            Status::Rejected | Status::Failed => "denied",
            Status::Running | Status::Waiting => "pending",
            Status::Unfinished => "unanswered",
        }
    }

    /// Whether this is where something went wrong, as opposed to a part or a parent of that.
    pub fn is_problem(&self) -> bool {
        match self.kind() {
            Kind::Wait | Kind::Execution | Kind::Prompt => false,
            Kind::Tool | Kind::Request => {
                matches!(self.status, Status::Failed | Status::Rejected | Status::Unfinished)
            }
            Kind::Turn | Kind::Subagent | Kind::Other => {
                self.status == Status::Failed && !self.provenance.is_echo
            }
        }
    }
}

/// What it consumed and said.
impl Node {
    pub fn usage(&self) -> Option<Usage> {
        if self.is_rewound { None } else { self.entity.usage() }
    }

    /// The tokens and cost of this node alone. The cost is the producer's figure, or else the list
    /// price.
    pub fn spent(&self) -> Totals {
        let Some(usage) = self.usage() else { return Totals::default() };
        let cost = usage.own_cost().or(self.estimate);
        Totals {
            tokens: usage.tokens,
            cost,
            estimated: u64::from(self.estimate.is_some()),
            unpriced: u64::from(cost.is_none() && usage.tokens.total() > Some(0)),
            ..Totals::default()
        }
    }

    /// A field's pieces, and the channel that they came from.
    pub fn content(&self, field: Field) -> Option<(Channel, &[Content])> {
        if self.is_rewound && field.is_result() {
            return None;
        }
        self.entity.content(field)
    }

    /// A field's pieces. There are none if no channel speaks of it.
    pub fn pieces(&self, field: Field) -> &[Content] {
        match self.content(field) {
            Some((_, pieces)) => pieces,
            None => &[],
        }
    }

    /// The start of a field's text, if any channel has text for it.
    pub fn preview(&self, field: Field) -> Option<&str> {
        self.pieces(field).iter().map(Content::preview).find(|text| !text.trim().is_empty())
    }

    /// Why the best version of a field is not whole.
    pub fn gap(&self, field: Field) -> Option<&'static Remedy> {
        self.pieces(field).iter().find_map(Content::gap)
    }

    /// The fields that some channel speaks of, less those that nobody would miss.
    pub fn expected_fields(&self) -> impl Iterator<Item = Field> + use<> {
        let mut is_expected = [false; Field::ALL.len()];
        let is_unimportant =
            self.is_copy() || self.is_side_call() || self.author() == Some(Author::Command);
        if !is_unimportant {
            for fact in self.entity.facts() {
                for content in fact.contents() {
                    is_expected[content.field() as usize] = true;
                }
            }
        }
        if self.status == Status::Rejected {
            is_expected[Field::Output as usize] = false;
        }
        Field::ALL.into_iter().filter(move |&field| is_expected[field as usize])
    }
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Status::Running => "running",
            Status::Waiting => "waiting",
            Status::Completed => "completed",
            Status::Failed => "failed",
            Status::Rejected => "rejected",
            Status::Unfinished => "unfinished",
        }
    }
}

impl From<Outcome> for Status {
    fn from(outcome: Outcome) -> Status {
        match outcome {
            Outcome::Completed => Status::Completed,
            Outcome::Failed => Status::Failed,
            Outcome::Unfinished => Status::Unfinished,
            Outcome::Rejected => Status::Rejected,
        }
    }
}

impl PromptKind {
    pub fn name(self) -> &'static str {
        match self {
            PromptKind::Permission => "permission",
            PromptKind::Question => "question",
            PromptKind::SignIn => "sign_in",
        }
    }
}

//! One node of a derived turn, and what can be asked of it alone.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::detail::{Detail, Provenance, Step};
use super::figure::Figure;
use super::totals::Totals;
use crate::fact::{
    Author, Channel, Content, Cost, Effect, Entity, Field, Key, Kind, Lifetime, Outcome, Precision,
    Purpose, Remedy, Time, ToolClass, Usage, WaitReason,
};

/// Nobody reads and answers a prompt faster than this.
const QUICKEST_ANSWER: Duration = Duration::from_secs(2);
/// A tool that only touches files does not run for this long.
const SLOWEST_QUICK_TOOL: Duration = Duration::from_secs(30);
/// A start that lies further than this in the future comes from a clock that is ahead.
const CLOCK_SKEW: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Serialize, Deserialize)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    Dialog,
}

/// How likely it is that a call's time was a person's, where nothing marks a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnmarkedWait {
    /// The tool could take this long by itself.
    Possible,
    /// A quick tool took very long.
    Probable,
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
                | Detail::Other { step: Step::Compaction | Step::AutomaticCompaction }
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
            && self.content(Field::Prompt).is_some()
    }

    /// None unless it is a wait in which a person was asked.
    pub fn human_prompt(&self) -> Option<PromptKind> {
        let Detail::Wait { reason, is_asked: true, .. } = self.detail else { return None };
        Some(match reason {
            WaitReason::Permission | WaitReason::Breakpoint => PromptKind::Permission,
            WaitReason::Question => PromptKind::Question,
            WaitReason::SignIn => PromptKind::SignIn,
            WaitReason::Dialog => PromptKind::Dialog,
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

    /// Whether it is open, or may be closed only because something around it is.
    pub(crate) fn is_loose_end(&self) -> bool {
        self.is_open() || self.status == Status::Unfinished
    }

    /// Whether it is seen at a moment before its end, so that its results are hidden.
    pub fn is_rewound(&self) -> bool {
        self.is_rewound
    }

    /// Up to `now` for an open node, and unknown for one whose end was never seen.
    pub fn duration(&self, now: Time) -> Figure<Duration> {
        let has_only_an_end =
            self.provenance.start == Precision::Estimated && self.end == Some(self.start);
        let end = self.end.unwrap_or(now);
        if self.provenance.is_untimed || has_only_an_end || end + CLOCK_SKEW < self.start {
            return Figure::Unknown;
        }
        Figure::new(end.since(self.start), self.provenance.start.max(self.provenance.end))
    }

    /// None unless it is a call that may have spent its time waiting for a person.
    pub fn unmarked_wait(&self, now: Time) -> Option<UnmarkedWait> {
        if !self.provenance.may_have_waited {
            return None;
        }
        let took = self.duration(now).value()?;
        if took < QUICKEST_ANSWER {
            None
        } else if took > SLOWEST_QUICK_TOOL && self.class().is_some_and(ToolClass::is_quick) {
            Some(UnmarkedWait::Probable)
        } else {
            Some(UnmarkedWait::Possible)
        }
    }

    pub fn is_pending_prompt(&self) -> bool {
        self.kind() == Kind::Wait && self.status == Status::Waiting
    }

    /// For a human prompt: `approved`, `answered`, `denied`, `pending` or `unanswered`.
    pub fn answer(&self) -> &'static str {
        let is_yes_or_no =
            !matches!(self.wait_reason(), Some(WaitReason::Question | WaitReason::Dialog));
        match self.status {
            Status::Completed if !is_yes_or_no || self.provenance.is_answer_unseen => "answered",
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
        if self.is_rewound || self.is_parted() { None } else { self.entity.usage() }
    }

    /// The tokens and cost of this node alone. The cost is the producer's figure, or else the list
    /// price.
    pub fn spent(&self) -> Totals {
        let mut spent = match self.usage() {
            Some(usage) => Totals::spent(&usage, self.estimate),
            None => Totals::default(),
        };
        if !self.is_open() && self.gap(Field::Usage).is_some() {
            if spent.tokens.prompt().is_some() {
                spent.placeholders = 1;
            } else {
                spent.uncounted = 1;
            }
        }
        spent
    }

    /// A call has none until it has gone well.
    pub(crate) fn effect(&self) -> Option<&Effect> {
        let has_not_gone_well = self.kind() == Kind::Tool && self.status != Status::Completed;
        if has_not_gone_well || self.provenance.is_continued {
            return None;
        }
        self.entity.facts().iter().find_map(|fact| fact.effect())
    }

    /// How full the context was, for a request that is part of a conversation.
    pub fn context_size(&self) -> Option<u64> {
        if self.kind() != Kind::Request || self.is_side_call() {
            return None;
        }
        self.usage()?.context().filter(|&tokens| tokens > 0)
    }

    /// A field's pieces, and the channel that they came from.
    pub fn content(&self, field: Field) -> Option<(Channel, &[Content])> {
        if (self.is_rewound && field.is_result()) || self.is_in_another_part(field) {
            return None;
        }
        self.entity.content(field)
    }

    /// The start of the prompt of the turn or subagent that this continues.
    pub fn continued_prompt(&self) -> Option<&str> {
        let prompt = self.entity.first_piece(Field::Prompt)?;
        Some(prompt.preview()).filter(|text| self.provenance.is_continued && !text.is_empty())
    }

    /// The first part or leg has what the whole was given, and the last what came of it.
    fn is_in_another_part(&self, field: Field) -> bool {
        if field == Field::Usage {
            return self.is_parted();
        }
        if field.is_result() { self.provenance.goes_on } else { self.provenance.is_continued }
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
        self.previewed(field).map(Content::preview)
    }

    /// The piece that a field's preview is from.
    pub fn previewed(&self, field: Field) -> Option<&Content> {
        self.pieces(field).iter().find(|piece| !piece.preview().trim().is_empty())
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
                    let field = content.field();
                    is_expected[field as usize] |=
                        !field.is_only_in_request() && !self.is_in_another_part(field);
                }
            }
        }
        // Whatever lacks its tokens makes the cost a lower bound.
        is_expected[Field::Usage as usize] |= !self.is_copy() && self.gap(Field::Usage).is_some();
        is_expected[Field::Diff as usize] = false;
        is_expected[Field::Context as usize] = false;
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
            PromptKind::Dialog => "dialog",
        }
    }
}

//! What goes into the model: facts about nodes, and observations of sessions.

mod about;
mod channel;
mod content;
mod description;
mod effect;
mod entity;
mod eval_run;
mod evaluation;
mod hint;
mod key;
mod note;
mod observation;
mod presence;
mod statement;
mod statics;
mod time;
mod usage;

pub use about::{About, Rank, Ranked, SettingsFile};
pub use channel::{Channel, Channels, Counted, Dialect};
pub use content::{
    BodyError, BodyStore, Cause, Content, Encoding, Field, Location, Remedy, Switch,
};
pub(crate) use description::Description;
pub use description::{Author, Kind, Lifetime, Outcome, Purpose, ToolClass, WaitReason};
pub use effect::{Effect, Progress, Task};
pub use entity::Entity;
pub use eval_run::{EvalRun, Pending, RunState};
pub use evaluation::{
    Assertion, Attempt, ChangeKind, CommandOutput, Evaluation, FileChange, SourceLine, Stage,
    UsageSource, Verdict,
};
pub use hint::Hint;
pub(crate) use hint::Hints;
pub use key::{Key, Role, hash};
pub use note::Note;
pub use observation::{Batch, Delegation, Handover, Observation, Report, SessionGap, Side, Twin};
pub use presence::{Activity, PastStatus, Presence};
pub use statement::Fact;

pub use time::{Precision, Time};
pub use usage::{Cost, Tokens, Usage};

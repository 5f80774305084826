//! Facts in, session tree out.
//!
//! A session is a set of [`Fact`]s, and its tree is a pure function of that set: the order in which
//! facts arrive, and how often, makes no difference. This crate does no I/O, reads no clock and
//! knows no wire format.

mod channel;
mod comparison;
mod content;
pub mod control;
mod delegation;
mod derive;
mod entity;
mod eval;
mod events;
mod fact;
mod gaps;
mod handover;
pub mod insight;
mod intake;
mod key;
mod observation;
mod presence;
mod price;
mod rewind;
mod session;
mod store;
mod time;
mod timeline;
mod totals;
mod tree;
mod world;

pub use channel::{Channel, Channels, Dialect};
pub use comparison::{ChannelTotals, Difference};
pub use content::{BodyStore, Cause, Content, Encoding, Field, Location, Remedy, Switch};
pub use delegation::{Delegation, Side};
pub use entity::Entity;
pub use eval::{
    Assertion, Attempt, ChangeKind, EvalRun, Evaluation, FileChange, Listings, RunState,
    SourceLine, Verdict,
};
pub use events::{Event, EventKind, Moment};
pub use fact::{Fact, Flags, Kind, Outcome, ToolClass};
pub use gaps::{Coverage, Diagnosis, Gap};
pub use handover::Handover;
pub use intake::{
    Archived, Forwarding, Intake, Notice, Signal, SignalCount, Skipped, Snapshot, Watched,
};
pub use key::{Key, Role, hash};
pub use observation::{About, Batch, Observation, Ranked, Report, SessionGap, SettingsFile};
pub use presence::{Activity, Presence};
pub use price::{PriceList, Prices, Purchase};
pub use session::{Session, State};
pub use time::Time;
pub use totals::{Cost, Counted, Tokens, Totals, Usage};
pub use tree::{Node, NodeRef, PromptKind, Status, Turn};
pub use world::World;

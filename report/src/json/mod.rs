//! What the commands print with `--json`. The names and order of these fields are a public
//! interface.

mod doctor;
mod eval;
mod evals;
mod event;
mod permissions;
mod skipped;
mod summary;
mod totals;

pub use self::doctor::Doctor;
pub use self::evals::Evals;
pub use self::event::Event;
pub use self::permissions::Permissions;
pub use self::summary::{Steps, Summary};

//! What the commands print with `--json`. The names and order of these fields are a public
//! interface.

mod doctor;
mod eval;
mod evals;
mod event;
mod hit;
mod permissions;
mod skipped;
mod status;
mod summary;
mod totals;
mod usage;

pub use self::doctor::Doctor;
pub use self::evals::Evals;
pub use self::event::Event;
pub use self::hit::Hit;
pub use self::permissions::Permissions;
pub use self::status::Status;
pub use self::summary::{Steps, Summary};
pub use self::usage::Usage;

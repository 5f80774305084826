//! What a shell script runs, as far as its text tells.

mod script;
mod sequence;
mod status;
mod syntax;

pub use self::script::{RUNNERS, Script, commands_in};
pub use self::sequence::{Sequence, Syntax};
pub use self::status::{last_command, takes_script};

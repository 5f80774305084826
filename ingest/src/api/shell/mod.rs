//! What a shell script runs, as far as its text tells.

mod script;
mod syntax;

pub use self::script::Script;

//! What Gemini CLI's channels say in the same way.

use spanwatch_model::{Key, Role, Tokens};

/// Why none of its dialogs can be answered from outside.
pub const NO_ANSWERS: &str = "Gemini CLI takes no answer from a hook";

pub fn session_key(id: &str) -> Key {
    Key::new(Role::Session, id)
}

/// A request's tokens as Gemini's API counts them.
pub struct Counts {
    /// It includes `cached`.
    pub input: Option<u64>,
    pub cached: Option<u64>,
    /// What the API's own tools added to the prompt.
    pub tool: Option<u64>,
    /// It leaves out `thoughts`.
    pub output: Option<u64>,
    pub thoughts: Option<u64>,
}

impl Counts {
    pub fn tokens(&self) -> Tokens {
        let input = self.input.map(|input| input.saturating_add(self.tool.unwrap_or(0)));
        let output = self.output.map(|output| output.saturating_add(self.thoughts.unwrap_or(0)));
        Tokens::from_inclusive(input, output, self.cached, None)
    }
}

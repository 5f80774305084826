//! Why content is missing when it is. Each convention has its own switch for it.

use spanwatch_model::Remedy;

#[derive(Clone, Copy)]
pub struct Hidden {
    pub input: &'static Remedy,
    pub output: &'static Remedy,
}

impl Hidden {
    pub const fn both(remedy: &'static Remedy) -> Hidden {
        Hidden { input: remedy, output: remedy }
    }
}

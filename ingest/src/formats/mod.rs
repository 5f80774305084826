//! One module for each producer. They only translate: pairing, nesting and totals are the model's.

pub mod claude_code;
pub mod codex;

//! One module for each producer. They only translate: pairing, nesting and totals are the model's.

pub mod ag_ui;
pub mod agent_eval;
mod attempt;
pub mod bub;
pub mod claude_code;
pub mod codex;
pub mod cursor;
pub mod eve;
pub mod genai;
pub mod hermes;
pub mod hooks;
pub mod niceeval;
pub mod openclaw;
mod run;
pub mod vm0;

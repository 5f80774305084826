//! One folder for each agent. No code outside its folder names it, but for the registry.

pub mod bub;
pub mod claude_code;
pub mod codex;
pub mod cursor;
pub mod eve;
pub mod hermes;
pub mod openclaw;
pub mod vm0;

//! One folder for each agent. No code outside its folder names it, but for the registry.

pub mod bub;
pub mod claude_code;
pub mod codex;
pub mod copilot_cli;
pub mod cursor;
pub mod eve;
pub mod gemini_cli;
pub mod hermes;
pub mod openclaw;
pub mod opencode;
pub mod pi;
pub mod vm0;

//! Hooks.

use crate::api::hooks::HookProtocol;

pub struct ClaudeCodeHooks;

impl HookProtocol for ClaudeCodeHooks {}

//! Hooks.

use crate::api::hooks::HookProtocol;

pub struct CodexHooks;

impl HookProtocol for CodexHooks {}

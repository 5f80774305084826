//! Wiring.

use crate::api::wiring::Wiring;

pub struct ClaudeCodeWiring;

impl Wiring for ClaudeCodeWiring {}

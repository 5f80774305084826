//! Wiring.

use crate::api::wiring::Wiring;

pub struct CodexWiring;

impl Wiring for CodexWiring {}

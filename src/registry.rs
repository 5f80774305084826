//! The agents and formats that this process was started with.

use std::sync::OnceLock;

use spanwatch_ingest::api::Registry;

static REGISTRY: OnceLock<&'static Registry> = OnceLock::new();

pub fn set(registry: &'static Registry) {
    REGISTRY.get_or_init(|| registry);
}

pub fn registry() -> &'static Registry {
    REGISTRY.get().expect("`main` sets the registry first")
}

pub fn provider_of(agent: &str) -> Option<&'static str> {
    registry().provider_of(agent)
}

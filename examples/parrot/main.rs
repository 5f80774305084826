//! spanwatch with one made-up agent, Parrot, in place of the real ones. All that it knows of Parrot
//! is in the folder `agent`, which has the shape of any folder in `ingest/src/agents`.

mod agent;

use std::process::ExitCode;

use spanwatch_ingest::api::Registry;
use spanwatch_ingest::registry::STANDARDS;

static REGISTRY: Registry = Registry { agents: &[&agent::Parrot], standards: STANDARDS };

fn main() -> ExitCode {
    spanwatch::main(&REGISTRY)
}

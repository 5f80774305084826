//! The program, with every agent and format that spanwatch knows.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    spanwatch::main(&spanwatch_ingest::registry::REGISTRY)
}

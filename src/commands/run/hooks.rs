//! Whether a run needs hooks. With a breakpoint it does, and a command that would run without them
//! is not started.

use anyhow::{Result, bail};
use spanwatch_ingest::api::wiring::{Hooks, WiringError};

use crate::cli::RunArgs;
use crate::setup::agents::WiredAgent;

pub fn for_run(args: &RunArgs) -> Result<Hooks> {
    if args.view.breakpoints.is_empty() {
        return Ok(Hooks::Optional);
    }
    let program = &args.command[0];
    let ensured = match WiredAgent::of_program(program) {
        Some(agent) => agent.wiring.ensure_hooks(program, &args.command[1..]),
        None => Err(WiringError::NoHooks { program: program.display().to_string() }),
    };
    match ensured {
        Ok(additions) => Ok(Hooks::Required(additions)),
        Err(why) => bail!(
            "the command was not started, since --break could not stop its calls: {why}.\n  \
             A breakpoint needs one of {} itself, with hooks on. For an agent that another \
             program starts, run `spanwatch setup`, and give --break to `spanwatch` itself.",
            programs_with_hooks().join(", ")
        ),
    }
}

fn programs_with_hooks() -> Vec<String> {
    let with_hooks = WiredAgent::all().filter(|wired| wired.agent.hooks().is_some());
    with_hooks.map(|agent| format!("`{}`", agent.program())).collect()
}

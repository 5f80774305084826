//! Whether a run needs hooks. With a breakpoint it does, and a command that would run without them
//! is not started.

use std::ffi::OsString;

use anyhow::{Result, anyhow, bail};

use super::settings_flag::SettingsFlag;
use crate::cli::RunArgs;
use crate::setup::edit::Addition;
use crate::setup::{Agent, claude, codex};

pub enum Hooks {
    /// They are added where that costs nothing.
    Optional,
    /// With these settings, the agent was found to run them.
    Required(Vec<Addition>),
}

impl Hooks {
    pub fn for_run(args: &RunArgs) -> Result<Hooks> {
        if args.view.breakpoints.is_empty() {
            return Ok(Hooks::Optional);
        }
        wire(&args.command).map(Hooks::Required).map_err(|why| {
            anyhow!(
                "the command was not started, since --break could not stop its calls: {why:#}.\n  \
                 A breakpoint needs `claude` or `codex` itself, with hooks on. For an agent that another program \
                 starts, run `spanwatch setup`, and give --break to `spanwatch` itself."
            )
        })
    }
}

/// `words` start with the program.
fn wire(words: &[OsString]) -> Result<Vec<Addition>> {
    let program = &words[0];
    let mut args = words[1..].to_vec();
    match Agent::named(program) {
        Some(Agent::Claude) => {
            let flag = SettingsFlag::take_from(&mut args)?;
            claude::breakpoints::wire(program, &args, flag.document())
        }
        Some(Agent::Codex) => codex::breakpoints::wire(program, &args),
        None => bail!("{} cannot be given hooks", program.display()),
    }
}

//! An order is what the user's keys ask of an agent: an answer, a pause, a breakpoint. This is the
//! only caller of [`crate::control::Desk::answer`].

use anyhow::{Context, Result, anyhow, ensure};
use spanwatch_model::control::Answer;
use spanwatch_ui::Order;

use super::external;
use super::state::Viewer;
use crate::control::jump;
use crate::hooks::breakpoints;

const CLOSED: &str = "That prompt has closed, so nothing was sent";
const NOT_PAUSED: &str = "Cannot pause or continue";

/// The error is for the footer.
pub fn carry_out(order: Order, viewer: &mut Viewer) -> Result<()> {
    let Viewer { app, desk, hooks, .. } = viewer;
    match order {
        Order::Answer(offer, answer) => ensure!(desk.answer(offer, answer), CLOSED),
        Order::Attend(offer) => desk.attend(offer),
        Order::Resume { offer, stops_again } => {
            let session = desk.control().offer(offer).context(CLOSED)?.session;
            let session = app.snapshot().session(session).context(CLOSED)?.id();
            // The next call can come at once, so the pause has to be in place first.
            hooks
                .edit_breakpoints(|set| set.set_paused(session, stops_again))
                .context(NOT_PAUSED)?;
            ensure!(desk.answer(offer, Answer::Proceed), CLOSED);
        }
        Order::Pause { session, pauses } => {
            hooks.edit_breakpoints(|set| set.set_paused(session, pauses)).context(NOT_PAUSED)?;
        }
        Order::ToggleBreakpoint(pattern) => {
            let pattern = breakpoints::parse(&pattern)
                .map_err(|hint| anyhow!("That is no breakpoint: {hint}"))?;
            hooks
                .edit_breakpoints(|set| set.toggle(pattern.clone()))
                .context("Cannot set a breakpoint")?;
            let done = if hooks.patterns().contains(&pattern) { "set" } else { "removed" };
            app.tell(format!("Breakpoint {done}: {pattern}"));
        }
        Order::Edit(offer, input) => {
            let edited = viewer.lend_terminal(|| external::edit(&input))??;
            viewer.app.set_edited(offer, &edited);
        }
        Order::Jump { keys, pane, cwd } => {
            jump::to(hooks.pane(&keys), pane.as_deref(), cwd.as_deref())
                .context("Cannot go to the agent's terminal")?;
        }
    }
    Ok(())
}

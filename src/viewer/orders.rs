//! Carries out what the user's keys ask of the agents. This is the only caller of
//! [`crate::control::Desk::answer`].

use anyhow::{Context, Result, anyhow, ensure};
use spanwatch_model::control::{Answer, OfferId};
use spanwatch_ui::Order;

use super::{Viewer, external};
use crate::control::jump;
use crate::hooks::breakpoints;

const CLOSED: &str = "That prompt has closed, so nothing was sent";

impl Viewer {
    /// The error is for the footer.
    pub(super) fn carry_out(&mut self, order: Order) -> Result<()> {
        match order {
            Order::Answer(offer, answer) => ensure!(self.desk.answer(offer, answer), CLOSED),
            Order::Attend(offer) => self.desk.attend(offer),
            Order::Resume { offer, stops_again } => {
                let session =
                    self.desk.control().offer(offer).map(|offer| offer.session).context(CLOSED)?;
                // The next call can come at once, so the pause has to be in place first.
                self.pause(
                    self.app.snapshot().session(session).context(CLOSED)?.id(),
                    stops_again,
                )?;
                ensure!(self.desk.answer(offer, Answer::Proceed), CLOSED);
            }
            Order::Pause { session, pauses } => self.pause(session, pauses)?,
            Order::ToggleBreakpoint(pattern) => {
                let pattern = breakpoints::parse(&pattern)
                    .map_err(|hint| anyhow!("That is no breakpoint: {hint}"))?;
                self.desk
                    .edit_breakpoints(|set| set.toggle(pattern.clone()))
                    .context("Cannot set a breakpoint")?;
                let is_set = self.desk.control().breakpoints.contains(&pattern);
                self.app.tell(format!(
                    "Breakpoint {}: {pattern}",
                    if is_set { "set" } else { "removed" }
                ));
            }
            Order::Edit(offer, input) => self.edit(offer, &input)?,
            Order::Jump { keys, cwd } => {
                let pane = keys.into_iter().find_map(|key| self.desk.pane(key));
                jump::to(pane, cwd.as_deref()).context("Cannot go to the agent's terminal")?;
            }
        }
        Ok(())
    }

    fn pause(&self, session: String, pauses: bool) -> Result<()> {
        let edited = self.desk.edit_breakpoints(|set| match pauses {
            true => _ = set.paused.insert(session),
            false => _ = set.paused.remove(&session),
        });
        edited.context("Cannot pause or continue")
    }

    fn edit(&mut self, offer: OfferId, input: &str) -> Result<()> {
        let edited = self.lend(|| external::edit(input))??;
        self.app.set_edited(offer, &edited);
        Ok(())
    }
}

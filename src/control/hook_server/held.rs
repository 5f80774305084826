//! The route to a `spanwatch hook` that waits for an answer.

use std::os::unix::net::UnixStream;
use std::time::Duration;

use spanwatch_ingest::api::now;
use spanwatch_ingest::api::route::{Offers, Route, RouteError, RouteEvent, Withdrawal};
use spanwatch_ingest::formats::hooks::HookRecord;
use spanwatch_model::control::{Answer, OfferId};

use super::queue::Queue;
use crate::hooks::client::LONGEST_STOP;
use crate::hooks::socket::{self, Arrival, Reply};
use crate::registry::registry;

/// How often the hook is told that we are still here, which is also how its going is noticed.
const HEARTBEAT: Duration = Duration::from_millis(100);
/// A client reads whatever it is sent.
const WRITE_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a prompt is held when the agent shows no dialog meanwhile.
const HIDDEN_DIALOG: Duration = Duration::from_secs(6);
/// The same for a scripted run, which has no dialog to show and would otherwise wait for ever.
const NO_DIALOG: Duration = Duration::from_secs(60);

/// Dropping it without a reply closes the stream, and the hook then hands the prompt back.
pub struct HeldHook {
    pub arrival: Arrival,
    pub stream: UnixStream,
    pub queue: Queue,
}

impl Route for HeldHook {
    fn serve(&mut self, offers: &dyn Offers) -> Result<(), RouteError> {
        // macOS refuses these once the client has closed its end, which the first heartbeat then
        // notices.
        self.stream.set_nonblocking(false).ok();
        self.stream.set_write_timeout(Some(WRITE_TIMEOUT)).ok();

        let record = HookRecord::parse(&self.arrival.record, registry())?;
        let mut offer = record.offer().ok_or("its record has no call or no time")?;
        offer.deadline = self.longest_hold(&record).map(|longest| offer.since + longest);
        let answer = self.wait_for_answer(offers.post(offer), offers);

        let settled = now();
        if socket::send(&self.stream, &Reply::Print(record.reply(&answer))).is_ok() {
            self.queue.add(record.settlement(&answer, settled));
            return Ok(());
        }
        self.queue.add(record.settlement(&Answer::HandBack, settled));
        if answer != Answer::HandBack {
            let failure = "The agent had stopped waiting, so your answer was not delivered.";
            offers.report_failure(failure.into());
        }
        Ok(())
    }
}

impl HeldHook {
    /// None while the agent shows its own dialog too, so that holding keeps nobody waiting.
    fn longest_hold(&self, record: &HookRecord<'_>) -> Option<Duration> {
        if record.is_stopped() {
            Some(LONGEST_STOP)
        } else if self.arrival.is_scripted {
            Some(NO_DIALOG)
        } else if record.abilities().shows_dialog {
            None
        } else {
            Some(HIDDEN_DIALOG)
        }
    }

    fn wait_for_answer(&self, offer: OfferId, offers: &dyn Offers) -> Answer {
        loop {
            if socket::send(&self.stream, &Reply::Hold).is_err() {
                offers.withdraw(offer, Withdrawal::HandedBack);
            }
            match offers.next_event(HEARTBEAT) {
                Some(RouteEvent::Answered(_, answer)) => return answer,
                Some(RouteEvent::Withdrawn(_) | RouteEvent::Quit) => return Answer::HandBack,
                Some(RouteEvent::Snapshot(_)) | None => {}
            }
        }
    }
}

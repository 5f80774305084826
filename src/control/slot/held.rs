//! The route to a `spanwatch hook` that waits for an answer.

use std::io::BufReader;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use spanwatch_ingest::api::now;
use spanwatch_ingest::api::route::{Offers, Route, RouteError, RouteEvent, Withdrawal};
use spanwatch_ingest::formats::hooks::HookRecord;
use spanwatch_model::control::Answer;

use crate::hooks::client::{LONGEST_STOP, tell_keeper};
use crate::hooks::messages::{Answered, Arrival, Farewell, Reply, Request};
use crate::hooks::socket;
use crate::registry::registry;

/// How often the hook is told that we are still here, which is also how its going is noticed.
const HEARTBEAT: Duration = Duration::from_millis(100);
/// A client reads whatever it is sent.
const WRITE_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a prompt of a scripted run is held, which has no dialog to show and would otherwise wait
/// for ever.
const NO_DIALOG: Duration = Duration::from_secs(60);

/// Dropping it closes the stream, and the hook hands the prompt back once no viewer holds it.
pub struct HeldHook {
    pub arrival: Arrival,
    pub stream: UnixStream,
    /// How long a prompt is held when the agent shows no dialog meanwhile.
    pub hidden_hold: Duration,
}

/// Why this viewer holds a hook no longer.
enum Release {
    Answered(Answer),
    /// By this viewer. Others may still hold it.
    Withdrawn,
    HookEnded,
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
        let offer = offers.post(offer);

        let farewell = match self.hold(offers) {
            Release::Withdrawn => return Ok(()),
            Release::Answered(answer) => self.deliver(&record, &answer, offers),
            Release::HookEnded => {
                // A hook that is only stopped says nothing, and its offer has to go all the same.
                self.stream.set_read_timeout(Some(HEARTBEAT)).ok();
                let farewell = self.farewell();
                let why = match farewell {
                    Some(Farewell::AnsweredElsewhere) => Withdrawal::AnsweredElsewhere,
                    _ => Withdrawal::HandedBack,
                };
                offers.withdraw(offer, why);
                // A key can have come since the last look.
                if let Some(RouteEvent::Answered(_, answer)) = offers.next_event(Duration::ZERO) {
                    report_undelivered(&answer, farewell, offers);
                }
                farewell
            }
        };
        // The hook was killed, and so has told the keeper nothing.
        if farewell.is_none() {
            tell_keeper(&Request::Settlement(record.settlement(&Answer::HandBack, now())))?;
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
            Some(NO_DIALOG.max(self.hidden_hold).min(LONGEST_STOP))
        } else if record.abilities().shows_dialog {
            None
        } else {
            Some(self.hidden_hold.min(LONGEST_STOP))
        }
    }

    fn hold(&self, offers: &dyn Offers) -> Release {
        loop {
            if socket::send(&self.stream, &Reply::Hold).is_err() {
                return Release::HookEnded;
            }
            match offers.next_event(HEARTBEAT) {
                Some(RouteEvent::Answered(_, answer)) => return Release::Answered(answer),
                Some(RouteEvent::Withdrawn(_) | RouteEvent::Quit) => return Release::Withdrawn,
                Some(RouteEvent::Snapshot(_)) | None => {}
            }
        }
    }

    fn deliver(
        &self,
        record: &HookRecord<'_>,
        answer: &Answer,
        offers: &dyn Offers,
    ) -> Option<Farewell> {
        // If this fails the hook has ended, and its farewell says how.
        socket::send(&self.stream, &Reply::Answer(Answered::new(record, answer))).ok();
        let farewell = self.farewell();
        if farewell != Some(Farewell::Taken) {
            report_undelivered(answer, farewell, offers);
        }
        farewell
    }

    /// Waits for the hook's last word. None if it has gone without one.
    fn farewell(&self) -> Option<Farewell> {
        socket::receive(&mut BufReader::new(&self.stream)).ok()
    }
}

fn report_undelivered(answer: &Answer, farewell: Option<Farewell>, offers: &dyn Offers) {
    let cause = match farewell {
        Some(Farewell::AnsweredElsewhere) => "Another viewer answered first",
        _ if *answer == Answer::HandBack => return,
        _ => "The agent had stopped waiting",
    };
    offers.report_failure(format!("{cause}, so your answer was not delivered."));
}

//! A journal that an earlier viewer has filled.

use std::time::Instant;

use rustix::process::Signal;

use crate::measure::{self, Figures};
use crate::network::{LAST, TRACES, claude_code, session_spans};
use crate::sandbox::Sandbox;
use crate::terminal::Terminal;
use crate::viewer::FREE_PORT;
use crate::wire::{PROTOBUF, post};

const SPANS_A_SESSION: usize = 2000;

/// From the start until a session's last turn is on screen.
pub fn restart(spans: usize) -> Figures {
    let (sandbox, input) = filled(spans);
    let (started, terminal) = (Instant::now(), Terminal::start(&sandbox, FREE_PORT));
    measure::screen(&terminal, started, input, |screen| screen.contains(LAST))
}

pub fn forget(spans: usize) -> Figures {
    let (sandbox, input) = filled(spans);
    measure::command(&sandbox, &["forget", "--yes", "session-0"], input)
}

/// Also returns how many bytes were sent.
fn filled(spans: usize) -> (Sandbox, usize) {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, FREE_PORT);
    let address = ([127, 0, 0, 1], terminal.port()).into();
    let mut input = 0;
    for first in (0..spans).step_by(SPANS_A_SESSION) {
        let records = session_spans(&format!("session-{first}"), first, first + SPANS_A_SESSION);
        for body in claude_code(&records) {
            assert_eq!(post(address, TRACES, &[PROTOBUF], &body).status, 200);
            input += body.len();
        }
    }
    terminal.signal(Signal::TERM);
    terminal.wait_for_exit();
    (sandbox, input)
}

//! A viewer in the background draws nothing and reads no key, while its other threads go on
//! receiving.

use std::io;
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::job_control;

/// `fg` sends no signal to a job that is running, so the terminal's owner is polled.
const POLL: Duration = Duration::from_millis(50);
const ENDINGS: [i32; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];

#[derive(PartialEq)]
pub enum Waited {
    InForeground,
    ToldToEnd,
}

/// Hands the terminal to the shell, and waits to get it back.
pub fn suspend() -> io::Result<Waited> {
    let endings = Signals::new(ENDINGS)?;
    job_control::go_to_background()?;
    Ok(wait(endings))
}

/// For a viewer that was started in the background.
pub fn wait_for_terminal() -> io::Result<Waited> {
    if !job_control::is_in_background() {
        return Ok(Waited::InForeground);
    }
    Ok(wait(Signals::new(ENDINGS)?))
}

fn wait(mut endings: Signals) -> Waited {
    while job_control::is_in_background() {
        if endings.pending().next().is_some() {
            return Waited::ToldToEnd;
        }
        std::thread::sleep(POLL);
    }
    Waited::InForeground
}

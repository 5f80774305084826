//! What wakes the viewer's loop. Sending one fails only once the loop has ended, so senders ignore
//! the result.

use crossterm::event::Event;

pub enum Message {
    Input(Event),
    /// Input that arrived together with other keys, as pasted text does in a terminal that does not
    /// mark it.
    Burst(Event),
    /// A snapshot is ready, or some background work is.
    Wake,
    Signal(i32),
    /// What to tell the user about work in the background that has ended.
    Done(anyhow::Result<String>),
    /// The terminal is gone.
    Closed,
}

//! The terminal: taken over, read, lent to other programs, and restored on every way out.

use std::io::{self, BufWriter, Stdout, Write, stdout};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossterm::event::{
    self, DisableBracketedPaste, DisableFocusChange, DisableMouseCapture, EnableBracketedPaste,
    EnableFocusChange,
};
use crossterm::terminal::{
    Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use crossterm::{cursor, execute};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use spanwatch_ingest::api::now;
use spanwatch_ui::App;

use super::message::Message;
use crate::{job_control, output, panics};

/// Clicks, drags and the wheel. crossterm's own command also reports every movement, which would
/// wake us for nothing.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1002h\x1b[?1006h";
/// How soon the reader notices that another program needs the keyboard. crossterm sleeps for whole
/// milliseconds and spins for the rest, so this is just over a whole number of them.
const READ_PAUSE: Duration = Duration::from_micros(200_100);
/// Given no time at all, crossterm does not even look at what it has read.
const NO_WAIT: Duration = Duration::from_micros(200);
const LONGEST_BURST: usize = 1 << 20;

/// ratatui's `Terminal` writes a few bytes even for a frame with no change, so the two frames are
/// kept here.
pub struct Screen {
    backend: CrosstermBackend<BufWriter<Stdout>>,
    shown: Buffer,
    next: Buffer,
    mouse: bool,
    keyboard: Arc<Keyboard>,
    lent_until: Option<Instant>,
}

#[derive(Default)]
struct Keyboard {
    wanted_elsewhere: AtomicBool,
    reading: Mutex<()>,
}

impl Screen {
    pub fn enter(mouse: bool, messages: Sender<Message>) -> io::Result<Screen> {
        panics::before_exit(restore_if_ours);
        let backend = CrosstermBackend::new(BufWriter::with_capacity(1 << 16, stdout()));
        let screen = Screen {
            shown: Buffer::empty(backend.size()?.into()),
            next: Buffer::default(),
            backend,
            mouse,
            keyboard: Arc::default(),
            lent_until: None,
        };
        screen.take_over()?;
        // On a terminal that has hung up without a SIGHUP, crossterm reads in a loop and never
        // returns.
        let closed = messages.clone();
        output::when_closed(move || {
            closed.send(Message::Closed).ok();
        });
        let keyboard = screen.keyboard.clone();
        std::thread::spawn(move || {
            loop {
                if let Err(error) = keyboard.read(&messages) {
                    log::debug!("the keyboard is no longer read: {error}");
                    break;
                }
            }
            messages.send(Message::Closed).ok();
        });
        Ok(screen)
    }

    fn take_over(&self) -> io::Result<()> {
        enable_raw_mode()?;
        if self.mouse {
            stdout().write_all(MOUSE_ON.as_bytes())?;
        }
        execute!(
            stdout(),
            EnterAlternateScreen,
            // A program that was killed has left the terminal on that screen, with its last frame.
            Clear(ClearType::All),
            EnableBracketedPaste,
            EnableFocusChange,
            cursor::Hide
        )
    }

    pub fn draw(&mut self, app: &mut App) -> io::Result<()> {
        let area = self.backend.size()?.into();
        if area != self.shown.area {
            self.clear(area)?;
        }
        self.next.reset();
        self.next.resize(area);
        app.draw(area, &mut self.next, now());
        let mut changes = self.shown.diff_iter(&self.next).peekable();
        if changes.peek().is_some() {
            self.backend.draw(changes)?;
        }
        std::mem::swap(&mut self.shown, &mut self.next);
        Backend::flush(&mut self.backend)
    }

    fn clear(&mut self, area: Rect) -> io::Result<()> {
        self.shown = Buffer::empty(area);
        self.backend.clear()
    }

    pub fn capture_mouse(&mut self, on: bool) -> io::Result<()> {
        self.mouse = on;
        execute!(
            stdout(),
            DisableMouseCapture,
            crossterm::style::Print(if on { MOUSE_ON } else { "" })
        )
    }

    pub fn resume(&mut self) -> io::Result<()> {
        // The shell resets the terminal's modes after any stop, and crossterm would think that they
        // still hold.
        disable_raw_mode()?;
        self.take_over()?;
        self.clear(self.backend.size()?.into())
    }

    /// Gives the terminal to another program for as long as `run` takes.
    pub fn lend<T>(&mut self, run: impl FnOnce() -> T) -> io::Result<T> {
        let keyboard = self.keyboard.clone();
        keyboard.wanted_elsewhere.store(true, Ordering::Relaxed);
        let reading = keyboard.reading.lock();
        restore();
        let result = run();
        self.lent_until = Some(Instant::now());
        if job_control::is_in_background() {
            // We were told to end, and the terminal is not ours to take.
            return Ok(result);
        }
        keyboard.wanted_elsewhere.store(false, Ordering::Relaxed);
        drop(reading);
        self.resume()?;
        Ok(result)
    }

    pub fn was_just_lent(&self) -> bool {
        self.lent_until.is_some_and(|until| until.elapsed() < Duration::from_secs(1))
    }
}

impl Keyboard {
    fn read(&self, messages: &Sender<Message>) -> io::Result<()> {
        if self.wanted_elsewhere.load(Ordering::Relaxed) {
            std::thread::sleep(READ_PAUSE / 10);
            return Ok(());
        }
        let _reading = self.reading.lock();
        if !event::poll(READ_PAUSE)? {
            return Ok(());
        }
        let mut events = vec![event::read()?];
        while events.len() < LONGEST_BURST && event::poll(NO_WAIT)? {
            events.push(event::read()?);
        }
        let is_burst = events.iter().filter(|event| event.is_key()).count() > 1;
        for event in events {
            let message = if is_burst { Message::Burst(event) } else { Message::Input(event) };
            messages.send(message).map_err(io::Error::other)?;
        }
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore_if_ours();
    }
}

/// In the background it is restored already, and touching it would stop us.
fn restore_if_ours() {
    if !job_control::is_in_background() {
        restore();
    }
}

/// Errors are ignored: the terminal may be gone, and there would be nowhere to report them.
fn restore() {
    execute!(
        stdout(),
        DisableMouseCapture,
        DisableFocusChange,
        DisableBracketedPaste,
        LeaveAlternateScreen,
        cursor::Show
    )
    .ok();
    disable_raw_mode().ok();
}

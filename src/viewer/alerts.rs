//! Tells a user who is looking elsewhere that a session has started to wait, or has ended its turn.

use std::collections::HashMap;
use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::Event;
use spanwatch_model::{BodyStore, Key, Session, Snapshot, State, Status, Time};
use spanwatch_report::{export, label, text};

use crate::config::{AlertSettings, Occasion};

/// In a terminal that does not report its focus, a key this recent is taken for it.
const RECENT_KEY: Duration = Duration::from_secs(10);
const SAVE_TITLE: &str = "\x1b[22;2t";
/// A terminal that cannot restore a title is left with an empty one, and not with a stale alert.
const RESTORE_TITLE: &str = "\x1b]2;\x07\x1b[23;2t";

pub struct Alerts {
    settings: AlertSettings,
    bodies: Arc<dyn BodyStore>,
    started: Time,
    states: HashMap<Key, State>,
    /// None until the terminal has said.
    has_focus: Option<bool>,
    last_key: Option<Instant>,
    title: Option<Title>,
}

/// The window's title is about this session, for as long as it stays in this state.
struct Title {
    session: Key,
    state: State,
}

impl Alerts {
    pub fn new(settings: AlertSettings, bodies: Arc<dyn BodyStore>, started: Time) -> Alerts {
        Alerts {
            settings,
            bodies,
            started,
            states: HashMap::new(),
            has_focus: None,
            last_key: None,
            title: None,
        }
    }

    pub fn note(&mut self, event: &Event) {
        match event {
            Event::FocusLost => {
                self.has_focus = Some(false);
                return;
            }
            Event::FocusGained => self.has_focus = Some(true),
            Event::Key(_) => self.last_key = Some(Instant::now()),
            _ => return,
        }
        self.clear_title();
    }

    /// `is_ours` says whether this viewer raises the alert, of all that see it.
    pub fn review(&mut self, snapshot: &Snapshot, is_ours: impl Fn() -> bool) -> io::Result<()> {
        if let Some(title) = &self.title
            && snapshot.session(title.session).is_none_or(|session| session.state != title.state)
        {
            self.clear_title();
        }
        let states =
            snapshot.sessions.iter().map(|session| (session.key(), session.state)).collect();
        let before = std::mem::replace(&mut self.states, states);
        if self.is_user_watching() {
            return Ok(());
        }
        for session in &snapshot.sessions {
            // History changes state too, while it loads.
            if session.heard <= Some(self.started) {
                continue;
            }
            let state_before = session.keys.iter().find_map(|key| before.get(key)).copied();
            if let Some(occasion) = occasion(state_before, session)
                && self.settings.on.contains(&occasion)
                && is_ours()
            {
                self.raise(occasion, session)?;
            }
        }
        Ok(())
    }

    fn is_user_watching(&self) -> bool {
        self.has_focus.unwrap_or(self.last_key.is_some_and(|key| key.elapsed() < RECENT_KEY))
    }

    fn raise(&mut self, occasion: Occasion, session: &Session) -> io::Result<()> {
        let name = public_name(session, &*self.bodies);
        let headline = match occasion {
            Occasion::Waiting => format!("{name} is waiting for you"),
            Occasion::TurnEnd if session.has_failed() => format!("{name} has failed"),
            Occasion::TurnEnd => format!("{name} has ended its turn"),
        };
        let mut codes = String::new();
        if self.settings.bell {
            codes += "\x07";
        }
        if self.settings.title {
            if self.title.is_none() {
                codes += SAVE_TITLE;
            }
            codes += &format!("\x1b]2;{headline}\x07");
            self.title = Some(Title { session: session.key(), state: session.state });
        }
        if self.settings.notification {
            codes += &notification(&headline);
        }
        write(&codes)?;
        if let Some(command) = &self.settings.command {
            run_command(command, occasion, &headline, session, &*self.bodies)?;
        }
        Ok(())
    }

    fn clear_title(&mut self) {
        if self.title.take().is_some() {
            // It fails only if the terminal is gone, and its title with it.
            write(RESTORE_TITLE).ok();
        }
    }
}

impl Drop for Alerts {
    fn drop(&mut self) {
        self.clear_title();
    }
}

/// An alert leaves the screen, and a title is often the start of a prompt.
fn public_name(session: &Session, bodies: &dyn BodyStore) -> String {
    label::titled(
        &export::mask_title(session.title().unwrap_or_default(), session, bodies),
        session,
    )
}

fn occasion(before: Option<State>, session: &Session) -> Option<Occasion> {
    match (before, session.state) {
        (Some(State::Waiting), State::Waiting) => None,
        (_, State::Waiting) => Some(Occasion::Waiting),
        (Some(State::Working), State::Idle | State::Ended) if session.is_conversation() => {
            Some(Occasion::TurnEnd)
        }
        _ => None,
    }
}

fn run_command(
    command: &str,
    occasion: Occasion,
    headline: &str,
    session: &Session,
    bodies: &dyn BodyStore,
) -> io::Result<()> {
    let event = match occasion {
        Occasion::Waiting => "waiting",
        Occasion::TurnEnd => "turn_end",
    };
    let asked = |wait| export::mask_label(&label::prompt(wait, session).plain(), wait, bodies);
    let prompt = session.pending_prompts().next().map(asked);
    let mut child = Command::new("/bin/sh")
        .args(["-c", command])
        .env("SPANWATCH_EVENT", event)
        .env("SPANWATCH_MESSAGE", headline)
        .env("SPANWATCH_SESSION", text::line(&session.id()))
        .env("SPANWATCH_LAST_TURN", session.last_turn().map_or("", Status::name))
        .env("SPANWATCH_PROMPT", prompt.unwrap_or_default())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    std::thread::spawn(move || {
        if let Ok(status) = child.wait()
            && !status.success()
        {
            log::warn!("the alert's command failed: {status}");
        }
    });
    Ok(())
}

/// OSC 9 with a number first means other things, so the text starts with our name.
fn notification(headline: &str) -> String {
    let code = format!("\x1b]9;spanwatch: {headline}\x07");
    if std::env::var_os("TMUX").is_some() { format!("\x1bPtmux;\x1b{code}\x1b\\") } else { code }
}

fn write(codes: &str) -> io::Result<()> {
    let mut terminal = io::stdout();
    terminal.write_all(codes.as_bytes()).and_then(|()| terminal.flush())
}

//! Tells a user who is looking elsewhere that a session has started to wait, or has ended its turn.

use std::collections::HashMap;
use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crossterm::event::Event;
use serde::Deserialize;
use spanwatch_model::{Key, Session, Snapshot, State, Time};
use spanwatch_report::{label, text};

/// In a terminal that does not report its focus, a key this recent is taken for it.
const RECENT_KEY: Duration = Duration::from_secs(10);
const SAVE_TITLE: &str = "\x1b[22;2t";
/// A terminal that cannot restore a title is left with an empty one, and not with a stale alert.
const RESTORE_TITLE: &str = "\x1b]2;\x07\x1b[23;2t";

/// The config's `[alerts]`.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AlertSettings {
    on: Vec<Occasion>,
    bell: bool,
    title: bool,
    notification: bool,
    /// A shell command. What happened is in its environment, never in its text.
    command: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Occasion {
    Waiting,
    TurnEnd,
}

pub struct Alerts {
    settings: AlertSettings,
    started: Time,
    states: HashMap<Key, State>,
    /// None until the terminal has said.
    has_focus: Option<bool>,
    last_key: Option<Instant>,
    /// The session that the title is about, and the state for as long as which it holds.
    titled: Option<(Key, State)>,
}

impl Default for AlertSettings {
    fn default() -> AlertSettings {
        let on = vec![Occasion::Waiting, Occasion::TurnEnd];
        AlertSettings { on, bell: true, title: true, notification: false, command: None }
    }
}

impl Alerts {
    pub fn new(settings: AlertSettings, started: Time) -> Alerts {
        Alerts {
            settings,
            started,
            states: HashMap::new(),
            has_focus: None,
            last_key: None,
            titled: None,
        }
    }

    pub fn note(&mut self, event: &Event) {
        match event {
            Event::FocusLost => return self.has_focus = Some(false),
            Event::FocusGained => self.has_focus = Some(true),
            Event::Key(_) => self.last_key = Some(Instant::now()),
            _ => return,
        }
        self.clear_title();
    }

    pub fn review(&mut self, snapshot: &Snapshot) -> io::Result<()> {
        if self
            .titled
            .is_some_and(|(key, state)| snapshot.session(key).is_none_or(|it| it.state != state))
        {
            self.clear_title();
        }
        let is_watching =
            self.has_focus.unwrap_or(self.last_key.is_some_and(|key| key.elapsed() < RECENT_KEY));
        let states =
            snapshot.sessions.iter().map(|session| (session.key(), session.state)).collect();
        let before = std::mem::replace(&mut self.states, states);
        // History changes state too, while it loads.
        let started = self.started;
        for session in
            snapshot.sessions.iter().filter(|session| !is_watching && session.heard > Some(started))
        {
            let occasion =
                match (session.keys.iter().find_map(|key| before.get(key)), session.state) {
                    (Some(State::Waiting), State::Waiting) => continue,
                    (_, State::Waiting) => Occasion::Waiting,
                    (Some(State::Working), State::Idle | State::Ended)
                        if session.is_conversation() =>
                    {
                        Occasion::TurnEnd
                    }
                    _ => continue,
                };
            if self.settings.on.contains(&occasion) {
                self.raise(occasion, session)?;
            }
        }
        Ok(())
    }

    fn raise(&mut self, occasion: Occasion, session: &Session) -> io::Result<()> {
        let (name, asked) = (label::session(session), session.pending_prompts().next());
        let (event, headline) = match occasion {
            Occasion::Waiting => ("waiting", format!("{name} is waiting for you")),
            Occasion::TurnEnd => ("turn_end", format!("{name} has ended its turn")),
        };
        let mut codes = String::from(if self.settings.bell { "\x07" } else { "" });
        if self.settings.title {
            let was_ours = self.titled.replace((session.key(), session.state)).is_some();
            codes += &format!("{}\x1b]2;{headline}\x07", if was_ours { "" } else { SAVE_TITLE });
        }
        if self.settings.notification {
            codes += &notification(&headline);
        }
        write(&codes)?;
        let Some(command) = &self.settings.command else { return Ok(()) };
        let detail = asked.map(|wait| label::prompt(wait, session).plain());
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", command])
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        shell.env("SPANWATCH_EVENT", event).env("SPANWATCH_MESSAGE", headline);
        shell
            .env("SPANWATCH_SESSION", text::line(&session.id()))
            .env("SPANWATCH_PROMPT", detail.unwrap_or_default());
        let mut child = shell.spawn()?;
        std::thread::spawn(move || child.wait());
        Ok(())
    }

    fn clear_title(&mut self) {
        if self.titled.take().is_some() {
            write(RESTORE_TITLE).ok();
        }
    }
}

impl Drop for Alerts {
    fn drop(&mut self) {
        self.clear_title();
    }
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

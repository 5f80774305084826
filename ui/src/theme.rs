//! Named styles, read from TOML, and the last pass over a frame for terminals without colour or
//! Unicode.

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;
use spanwatch_model::{Session, State, Status, Verdict};

macro_rules! roles {
    ($($role:ident),* $(,)?) => {
        #[derive(Clone, Copy, Debug, Default)]
        pub struct Theme {
            $(pub $role: Style,)*
        }

        /// A theme file. It names only the roles that it changes.
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Patch {
            $($role: Option<StyleText>,)*
        }

        impl Theme {
            /// The error gives the line and the key.
            pub fn patched(mut self, toml: &str) -> Result<Theme, toml::de::Error> {
                let patch: Patch = toml::from_str(toml)?;
                $(self.$role = patch.$role.map_or(self.$role, |style| style.0);)*
                Ok(self)
            }
        }
    };
}

roles! {
    base, muted, strong, border, focus, selection, selection_unfocused, matched, key,
    user, model, tool, subagent, step,
    ok, running, waiting, alert, error, gap,
    heading, code, keyword, string, number, name, comment, added, removed,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct StyleText(Style);

#[derive(Debug, thiserror::Error)]
enum StyleError {
    #[error("`{0}` is no colour or text style")]
    UnknownWord(String),
    #[error("`on` needs a colour after it")]
    NoBackground,
}

/// Reads words like `bold white on red`.
impl TryFrom<String> for StyleText {
    type Error = StyleError;

    fn try_from(text: String) -> Result<StyleText, StyleError> {
        let colour =
            |word: &str| word.parse::<Color>().map_err(|_| StyleError::UnknownWord(word.into()));
        let mut style = Style::new();
        let mut words = text.split_whitespace();
        while let Some(word) = words.next() {
            if let Some(modifier) = Modifier::from_name(&word.to_uppercase()) {
                style = style.add_modifier(modifier);
            } else if word == "on" {
                let background = words.next().ok_or(StyleError::NoBackground)?;
                style = style.bg(colour(background)?);
            } else {
                style = style.fg(colour(word)?);
            }
        }
        Ok(StyleText(style))
    }
}

impl Theme {
    /// Every colour comes with a symbol, so that none is needed.
    pub fn status(&self, status: Status) -> (&'static str, Style) {
        match status {
            Status::Running => ("●", self.running),
            Status::Waiting => ("◆", self.waiting),
            Status::Completed => ("✓", self.ok),
            Status::Failed => ("✗", self.error),
            Status::Rejected => ("⊘", self.error),
            Status::Unfinished => ("□", self.waiting),
        }
    }

    pub fn verdict(&self, verdict: Option<Verdict>) -> (&'static str, Style) {
        match verdict {
            Some(Verdict::Failed) => ("✗", self.error),
            Some(Verdict::Errored) => ("⚠", self.waiting),
            Some(Verdict::Passed) => ("✓", self.ok),
            Some(Verdict::Skipped) => ("○", self.muted),
            None => ("□", self.muted),
        }
    }

    /// As [`Theme::state`], but a tick is only for a turn that went well.
    pub fn session_state(&self, session: &Session) -> (&'static str, &'static str, Style) {
        if session.has_failed() {
            return ("✗", "failed", self.error);
        }
        if session.state == State::Idle && session.last_turn() == Some(Status::Unfinished) {
            return ("□", "your turn", self.waiting);
        }
        self.state(session.state)
    }

    pub fn state(&self, state: State) -> (&'static str, &'static str, Style) {
        match state {
            State::Waiting => ("◆", "waiting", self.waiting),
            State::Working => ("●", "working", self.running),
            State::Idle => ("✓", "your turn", self.ok),
            State::Ended => ("■", "ended", self.muted),
        }
    }
}

/// For `NO_COLOR`. What stood out by its background is reversed instead.
pub(crate) fn remove_colour(buffer: &mut Buffer, base: Style) {
    for cell in &mut buffer.content {
        if cell.bg != base.bg.unwrap_or(Color::Reset) {
            cell.modifier |= Modifier::REVERSED;
        }
        cell.fg = Color::Reset;
        cell.bg = Color::Reset;
    }
}

/// Replaces the symbols that spanwatch draws. Each is one cell wide, as is its stand-in.
pub(crate) fn replace_symbols(buffer: &mut Buffer) {
    const STAND_INS: [(&str, char); 21] = [
        ("─━╌–—", '-'),
        ("│┃▏▎▍▌▋▊", '|'),
        ("╭╮╰╯┌┐└┘├┤┬┴┼", '+'),
        ("█▇▆▅■▰", '#'),
        ("▄▃▂▁░▒▱", '='),
        ("●•", '*'),
        ("○◌□☐", 'o'),
        ("◆", '?'),
        ("✓☑", '+'),
        ("✗×", 'x'),
        ("⊘", '/'),
        ("▸▶→›⟩≥»↳", '>'),
        ("◂◀←‹⟨", '<'),
        ("▾↓▼", 'v'),
        ("↑▲⇧", '^'),
        ("…", '~'),
        ("≈", '~'),
        ("·", '-'),
        ("‖", '"'),
        ("⚠≠", '!'),
        ("−", '-'),
    ];
    for cell in buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
        if let Some((_, stand_in)) =
            STAND_INS.iter().find(|(symbols, _)| symbols.contains(cell.symbol()))
        {
            cell.set_char(*stand_in);
        }
    }
}

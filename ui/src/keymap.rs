//! What each key does. The footer, the help and the config's key names all come from this one
//! table.

use std::collections::BTreeMap;
use std::fmt;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use serde::Deserialize;

macro_rules! bindings {
    ($($group:literal { $($action:ident $keys:literal $help:literal,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Action {
            $($($action,)*)*
        }

        pub const BINDINGS: &[Binding] = &[
            $($(Binding { group: $group, action: Action::$action, keys: $keys, help: $help },)*)*
        ];
    };
}

bindings! {
    "Move" {
        Up "up k" "up; stops following",
        Down "down j" "down",
        Left "left h" "fold, or go to the parent",
        Right "right l" "unfold",
        PageUp "pageup ctrl-u" "a page up",
        PageDown "pagedown ctrl-d" "a page down",
        Top "g home" "the start",
        Bottom "G end" "the end; follows again, and returns to now",
        PreviousTurn "[" "previous turn",
        NextTurn "]" "next turn",
        NextProblem "e" "next problem or finding",
        PreviousProblem "E" "previous problem",
    }
    "Find" {
        Search "/" "search all content (regex, smart case)",
        NextMatch "n" "next match",
        PreviousMatch "N" "previous match",
        Filter "f" "filter by kind, tool, status, agent or time",
        Open "o" "the board of all sessions; 1-9 switch",
        Usage "u" "what all sessions have cost, by day",
        Runs "R" "the browser of eval runs",
        Compare "V" "compare a passing with a failing attempt",
    }
    "Prompts" {
        Waiting "w" "the prompt that has waited longest",
        Allow "A" "allow once, or answer a question",
        AllowForSession "L" "allow for the rest of the session",
        Deny "D" "deny, with a reason",
        EditInput "I" "edit the input before allowing it",
        HandBack "H" "hand back to the agent's own dialog",
        Jump "J" "go to the agent's tmux pane",
        Permissions "a" "frequent prompts, and rules that end them",
    }
    "Breakpoints" {
        Breakpoint "B" "set or remove a breakpoint",
        PauseAgent "P" "stop before the next call, or not",
        Step "T" "go on, and stop at the next call",
        Continue "C" "go on, to the next breakpoint",
    }
    "Inspect" {
        Select "enter" "the detail at full size; in a list, open",
        Conversation "t" "the conversation: prompts and replies in full",
        Summary "s" "summary: findings, time, cost and files",
        Request "M" "the request: what the model was sent",
        ContextWindow "W" "what fills the context",
        Changes "F" "the files that it changed",
        Doctor "d" "doctor: what is missing, and why",
        Raw "r" "the raw records",
        Output "O" "the output of `run --watch`",
        Copy "y" "copy the detail",
        Pager "p" "the detail in $PAGER",
        Editor "v" "the detail in $EDITOR",
        Export "x" "export this session to a file",
        Save "S" "save this session as a recording",
    }
    "Time" {
        Pause "space" "pause or play",
        StepBack "," "one event back",
        StepForward "." "one event forward",
        Slower "<" "slower",
        Faster ">" "faster",
        SkipIdle "i" "skip idle stretches, or not",
    }
    "View" {
        NextPane "tab" "next pane",
        PreviousPane "backtab" "previous pane",
        ZoomPane "z" "this pane at full size",
        Narrower "(" "narrower tree",
        Wider ")" "wider tree",
        Shorter "{" "shorter events",
        Taller "}" "taller events",
        ZoomIn "+ =" "zoom the waterfall in",
        ZoomOut "-" "zoom the waterfall out",
        FoldTurns "c" "fold or unfold every turn",
        Bookkeeping "b" "show or hide frameworks' own spans",
        Mouse "m" "mouse on or off, to select text",
    }
    "Leave" {
        Back "esc" "back",
        Help "?" "these keys",
        Suspend "ctrl-z" "suspend",
        Quit "q ctrl-c" "quit",
    }
}

pub struct Binding {
    pub group: &'static str,
    pub action: Action,
    keys: &'static str,
    pub help: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Chord(KeyCode, KeyModifiers);

#[derive(Clone, Debug)]
pub struct Keymap(Vec<(Chord, Action)>);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is no key; write it like `x`, `ctrl-x`, `pageup` or `f5`")]
pub struct UnknownKey(String);

/// Each key's name in the config, its name on screen, and its code.
const NAMED: [(&str, &str, KeyCode); 15] = [
    ("up", "↑", KeyCode::Up),
    ("down", "↓", KeyCode::Down),
    ("left", "←", KeyCode::Left),
    ("right", "→", KeyCode::Right),
    ("pageup", "PgUp", KeyCode::PageUp),
    ("pagedown", "PgDn", KeyCode::PageDown),
    ("home", "Home", KeyCode::Home),
    ("end", "End", KeyCode::End),
    ("enter", "Enter", KeyCode::Enter),
    ("esc", "Esc", KeyCode::Esc),
    ("tab", "Tab", KeyCode::Tab),
    ("backtab", "Shift-Tab", KeyCode::BackTab),
    ("space", "Space", KeyCode::Char(' ')),
    ("backspace", "Backspace", KeyCode::Backspace),
    ("delete", "Del", KeyCode::Delete),
];

impl Keymap {
    /// The defaults, with the keys of each action in `own` replaced. A key that the user took is no
    /// longer a default.
    pub fn new(own: &BTreeMap<Action, Vec<Chord>>) -> Keymap {
        let mut keys = Vec::new();
        for (action, chords) in own {
            keys.extend(chords.iter().map(|chord| (*chord, *action)));
        }
        for binding in BINDINGS.iter().filter(|binding| !own.contains_key(&binding.action)) {
            for name in binding.keys.split(' ') {
                let chord = Chord::try_from(name.to_owned()).expect("the defaults are valid");
                if keys.iter().all(|(taken, _)| *taken != chord) {
                    keys.push((chord, binding.action));
                }
            }
        }
        Keymap(keys)
    }

    pub fn action(&self, key: KeyEvent) -> Option<Action> {
        // A capital letter is its own key, and terminals disagree on whether to report the shift
        // too.
        let pressed = Chord(key.code, key.modifiers & (KeyModifiers::CONTROL | KeyModifiers::ALT));
        self.0.iter().find(|(chord, _)| *chord == pressed).map(|(_, action)| *action)
    }

    pub fn keys(&self, action: Action) -> impl Iterator<Item = Chord> {
        self.0.iter().filter(move |(_, bound)| *bound == action).map(|(chord, _)| *chord)
    }

    /// The first key of an action, as it is shown in hints.
    pub fn key(&self, action: Action) -> String {
        self.keys(action).next().map(|chord| chord.to_string()).unwrap_or_default()
    }
}

impl Default for Keymap {
    fn default() -> Keymap {
        Keymap::new(&BTreeMap::new())
    }
}

impl TryFrom<String> for Chord {
    type Error = UnknownKey;

    fn try_from(text: String) -> Result<Chord, UnknownKey> {
        let (name, modifiers) = if let Some(name) = text.strip_prefix("ctrl-") {
            (name, KeyModifiers::CONTROL)
        } else if let Some(name) = text.strip_prefix("alt-") {
            (name, KeyModifiers::ALT)
        } else {
            (text.as_str(), KeyModifiers::NONE)
        };
        match key_code(name) {
            Some(code) => Ok(Chord(code, modifiers)),
            None => Err(UnknownKey(text)),
        }
    }
}

fn key_code(name: &str) -> Option<KeyCode> {
    if let Some((.., code)) = NAMED.iter().find(|(known, ..)| name.eq_ignore_ascii_case(known)) {
        return Some(*code);
    }
    if let Ok(letter) = name.parse() {
        return Some(KeyCode::Char(letter));
    }
    name.strip_prefix('f')?.parse().ok().map(KeyCode::F)
}

impl fmt::Display for Chord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.1 {
            KeyModifiers::CONTROL => f.write_str("Ctrl-")?,
            KeyModifiers::ALT => f.write_str("Alt-")?,
            _ => {}
        }
        match NAMED.iter().find(|(.., code)| *code == self.0) {
            Some((_, shown, _)) => f.write_str(shown),
            None => self.0.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_default_key_is_taken_twice() {
        let keymap = Keymap::default();
        for binding in BINDINGS {
            assert_eq!(
                keymap.keys(binding.action).count(),
                binding.keys.split(' ').count(),
                "{:?}",
                binding.action
            );
        }
    }
}

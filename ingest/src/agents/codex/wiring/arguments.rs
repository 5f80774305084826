//! Codex's command line, as far as wiring has to understand it.

use std::ffi::OsString;

use super::settings;
use crate::api::wiring::{Addition, Settings};

/// The options that take the next word, which is then not a subcommand.
const TAKE_A_VALUE: &str = "-c --config -m --model -p --profile -s --sandbox -a --ask-for-approval \
                            -C --cd -i --image --enable --disable --add-dir --local-provider \
                            --remote --remote-auth-token-env --env";
const CONFIG: [&str; 2] = ["-c", "--config"];

/// The words before any `--`.
pub struct Arguments {
    words: Vec<String>,
}

impl Arguments {
    pub fn new(args: &[OsString]) -> Arguments {
        let options = args.iter().take_while(|word| *word != "--");
        Arguments { words: options.map(|word| word.to_string_lossy().into_owned()).collect() }
    }

    /// The subcommand, or else the prompt.
    pub fn first_operand(&self) -> Option<&str> {
        Some(&self.words[self.first_operand_index()?])
    }

    pub fn is_exec(&self) -> bool {
        matches!(self.first_operand(), Some("exec" | "e"))
    }

    pub fn has_option(&self, name: &str) -> bool {
        self.words.iter().any(|word| word.split('=').next() == Some(name))
    }

    /// The values of one option, in any of its spellings.
    pub fn values(&self, names: &[&str]) -> Vec<&str> {
        (0..self.words.len()).filter_map(|index| self.value_at(index, names)).collect()
    }

    /// Each `key=value` that `-c` gives.
    pub fn overrides(&self) -> Vec<&str> {
        self.values(&CONFIG)
    }

    pub fn settings(&self) -> Settings {
        settings::read(self.values(&["-p", "--profile"]).pop(), &self.overrides())
    }

    /// Adds a `-c` for each addition, beside the user's last, since one after a subcommand can hide
    /// those before it.
    pub fn insert_overrides(&self, args: &mut Vec<OsString>, additions: &[Addition]) {
        let last_override =
            (0..self.words.len()).rfind(|&index| self.value_at(index, &CONFIG).is_some());
        let subcommand = if self.is_exec() { self.first_operand_index() } else { None };
        let position = last_override.or(subcommand).map_or(0, |index| index + 1);
        args.splice(position..position, as_overrides(additions));
    }

    fn first_operand_index(&self) -> Option<usize> {
        let options: Vec<&str> = TAKE_A_VALUE.split_whitespace().collect();
        (0..self.words.len())
            .find(|&index| !self.words[index].starts_with('-') && !self.follows(index, &options))
    }

    /// The value in this word, which is one of `VALUE` after the option, `--long=VALUE`, `-s=VALUE`
    /// and `-sVALUE`.
    fn value_at(&self, index: usize, names: &[&str]) -> Option<&str> {
        let word = &self.words[index];
        if self.follows(index, names) {
            return Some(word);
        }
        for name in names {
            let Some(rest) = word.strip_prefix(name) else { continue };
            if let Some(value) = rest.strip_prefix('=') {
                return Some(value);
            }
            if !name.starts_with("--") && !rest.is_empty() {
                return Some(rest);
            }
        }
        None
    }

    fn follows(&self, index: usize, names: &[&str]) -> bool {
        index > 0 && names.contains(&self.words[index - 1].as_str())
    }
}

/// A `-c key=value` for each addition.
pub fn as_overrides(additions: &[Addition]) -> Vec<OsString> {
    let mut words = Vec::new();
    for addition in additions {
        words.push("-c".into());
        words.push(format!("{}={}", addition.name(), addition.toml_value()).into());
    }
    words
}

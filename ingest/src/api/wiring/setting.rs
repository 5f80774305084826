//! One setting, where it comes from, and how much of it may be printed.

use serde_json::Value;

use super::endpoint::Endpoint;

/// The source of a variable that this process has inherited.
pub const SHELL: &str = "this shell";

/// A value is printed only if its name ends in one of these. Any other could be a key.
const HARMLESS_WORDS: &str = "EXPORTER PROTOCOL INTERVAL DELAY TIMEOUT COMPRESSION SAMPLER \
                              DISABLED TELEMETRY BETA DETAILED PROMPT PROMPTS RESPONSES DETAILS \
                              CONTENT SIMPLE MODE HOOKS ONLY";

/// Names and values for a program's environment.
pub type Variables = Vec<(String, String)>;

#[derive(Clone)]
pub struct Setting {
    pub name: String,
    /// Print [`Setting::shown`], and never this.
    pub value: String,
    pub source: String,
    is_harmless: bool,
}

impl Setting {
    pub fn new(name: &str, value: &Value, source: &str) -> Setting {
        let last_word = last_word(name);
        Setting {
            name: name.to_owned(),
            value: value.as_str().map_or_else(|| value.to_string(), str::to_owned),
            source: source.to_owned(),
            is_harmless: HARMLESS_WORDS.split_whitespace().any(|word| word == last_word),
        }
    }

    /// One that is known to hold no key, whatever its name ends in.
    pub fn harmless(name: &str, value: &Value, source: &str) -> Setting {
        Setting { is_harmless: true, ..Setting::new(name, value, source) }
    }

    pub fn is_on(&self) -> bool {
        matches!(self.value.trim().to_lowercase().as_str(), "1" | "true" | "yes" | "on")
    }

    pub fn is_off(&self) -> bool {
        matches!(self.value.trim().to_lowercase().as_str(), "0" | "false" | "no" | "off" | "none")
    }

    pub fn shown(&self) -> String {
        if self.name.to_uppercase().contains("HEADERS") {
            return "(hidden)".into();
        }
        if last_word(&self.name) == "ENDPOINT" {
            return Endpoint::new(&self.value).shown();
        }
        let is_word = self.value.chars().all(|c| c.is_ascii_alphanumeric() || " ,/_-.".contains(c));
        if self.is_harmless && is_word { self.value.clone() } else { "(hidden)".into() }
    }

    /// For a sentence.
    pub fn described(&self) -> String {
        format!("{}={} in {}", self.name, self.shown(), self.source)
    }
}

/// In upper case: `ENDPOINT` for `otel.exporter.endpoint`.
fn last_word(name: &str) -> String {
    name.rsplit(['_', '.']).next().unwrap_or_default().to_uppercase()
}

//! The user's config file and themes, resolved once together with the command line and the
//! environment.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use etcetera::BaseStrategy;
use jiff::tz::TimeZone;
use serde::Deserialize;
use spanwatch_ingest::api::Places;
use spanwatch_ingest::storage::Bodies;
use spanwatch_ingest::storage::journal::Retention;
use spanwatch_ingest::transport::files::read_document;
use spanwatch_store::Options;
use spanwatch_store::prices::Overrides;
use spanwatch_ui::keymap::{Action, Chord, Keymap};
use spanwatch_ui::{Settings, Theme};

use crate::cli::LookArgs;
use crate::output;
use crate::registry::registry;

const DEFAULT_KEEP_DAYS: u32 = 30;
const DEFAULT_HOLD_SECONDS: u32 = 6;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const DEFAULT_THEME: &str = include_str!("../themes/default.toml");
const THEMES: [(&str, &str); 6] = [
    ("default", DEFAULT_THEME),
    ("dark", include_str!("../themes/dark.toml")),
    ("light", include_str!("../themes/light.toml")),
    ("high-contrast", include_str!("../themes/high-contrast.toml")),
    ("catppuccin", include_str!("../themes/catppuccin.toml")),
    ("gruvbox", include_str!("../themes/gruvbox.toml")),
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    theme: Option<String>,
    ascii: bool,
    mouse: Option<bool>,
    pub alerts: AlertSettings,
    keys: BTreeMap<Action, Vec<Chord>>,
    pub prices: Overrides,
    /// How long a prompt is held that the agent shows no dialog for meanwhile.
    hold_seconds: Option<u32>,
    keep_days: Option<u32>,
    /// How much of what the network brings is kept on disk.
    spool_mb: Option<NonZeroU64>,
    /// How many nodes may be in memory at once.
    pub max_nodes: Option<usize>,
}

/// `[alerts]`.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AlertSettings {
    pub on: Vec<Occasion>,
    pub bell: bool,
    pub title: bool,
    pub notification: bool,
    /// A shell command. What happened is in its environment, never in its text.
    pub command: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    Waiting,
    TurnEnd,
}

impl Config {
    pub fn load() -> Result<Config> {
        let Some(path) = folder().map(|folder| folder.join("config.toml")) else {
            return Ok(Config::default());
        };
        match read_document(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Config::default()),
            read => {
                let text = read.with_context(|| format!("cannot read {}", path.display()))?;
                toml::from_str(&text).map_err(|error| mistake(&path, &error))
            }
        }
    }

    pub fn spool_cap(&self) -> u64 {
        match self.spool_mb {
            Some(megabytes) => megabytes.get().saturating_mul(1_000_000),
            None => Bodies::DEFAULT_CAP,
        }
    }

    pub fn hidden_hold(&self) -> Duration {
        Duration::from_secs(self.hold_seconds.unwrap_or(DEFAULT_HOLD_SECONDS).into())
    }

    pub fn retention(&self) -> Retention {
        let days = self.keep_days.unwrap_or(DEFAULT_KEEP_DAYS);
        Retention { age: DAY * days, bytes: self.spool_cap() }
    }

    /// Also deletes what the journal and the catalog may no longer keep.
    pub fn open_store(&self) -> Options {
        let folders = etcetera::choose_base_strategy().ok();
        let state = folders.as_ref().and_then(BaseStrategy::state_dir);
        let mut options = Options {
            registry: registry(),
            places: Places::of_this_process(),
            prices: self.prices.clone(),
            journal: state.map(|state| state.join("spanwatch/journal")),
            catalog: folders.map(|folders| folders.cache_dir().join("spanwatch/catalog.sqlite")),
        };
        options.keep_only(self.retention());
        options
    }

    pub fn settings(&self, look: &LookArgs) -> Result<Settings> {
        let shown = |path: PathBuf| path.display().to_string();
        Ok(Settings {
            theme: theme(look.theme.as_deref().or(self.theme.as_deref()).unwrap_or("default"))?,
            keymap: Keymap::new(&self.keys),
            zone: local_zone(),
            colour: output::is_colour_wanted(),
            ascii: look.ascii || self.ascii,
            mouse: !look.no_mouse && self.mouse.unwrap_or(true),
            cwd: std::env::current_dir().ok().map(shown),
            home: output::home(),
        })
    }
}

impl Default for AlertSettings {
    fn default() -> AlertSettings {
        let on = vec![Occasion::Waiting, Occasion::TurnEnd];
        AlertSettings { on, bell: true, title: true, notification: false, command: None }
    }
}

/// `~/.config/spanwatch` on every platform, unless `XDG_CONFIG_HOME` moves it.
fn folder() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("spanwatch"))
}

/// To learn the zone's name, which nothing here shows, jiff lists the whole zone database.
fn local_zone() -> TimeZone {
    if std::env::var_os("TZ").is_none()
        && let Ok(rules) = std::fs::read("/etc/localtime")
        && let Ok(zone) = TimeZone::tzif("Local", &rules)
    {
        return zone;
    }
    TimeZone::system()
}

/// Every theme is a patch over the default one. The user's own comes before a built-in one.
fn theme(name: &str) -> Result<Theme> {
    let default = Theme::default().patched(DEFAULT_THEME)?;
    if let Some(path) = theme_file(name) {
        let text = read_document(&path)
            .with_context(|| format!("cannot read the theme {}", path.display()))?;
        return default.patched(&text).map_err(|error| mistake(&path, &error));
    }
    let Some((_, built_in)) = THEMES.iter().find(|(known, _)| *known == name) else {
        let names = THEMES.map(|(name, _)| name).join(", ");
        bail!("there is no theme `{name}`. Choose {names}, or give a .toml file.");
    };
    Ok(default.patched(built_in)?)
}

/// The theme with this name in the config folder, or the file that the name is the path of.
fn theme_file(name: &str) -> Option<PathBuf> {
    if let Some(folder) = folder() {
        let path = folder.join("themes").join(format!("{name}.toml"));
        if path.exists() {
            return Some(path);
        }
    }
    if name.ends_with(".toml") { Some(name.into()) } else { None }
}

/// toml's own message gives the line and column, and quotes the line with its key.
fn mistake(path: &Path, error: &toml::de::Error) -> anyhow::Error {
    anyhow!("{}: {}", path.display(), error.to_string().trim_end())
}

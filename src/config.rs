//! The user's config file and themes, resolved once together with the command line and the
//! environment.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use spanwatch_ui::keymap::{Action, Chord, Keymap};
use spanwatch_ui::{Settings, Theme};

use crate::cli::LookArgs;

const THEMES: [(&str, &str); 6] = [
    ("default", include_str!("../themes/default.toml")),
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
    pub alerts: crate::viewer::AlertSettings,
    keys: BTreeMap<Action, Vec<Chord>>,
    pub prices: spanwatch_store::prices::Overrides,
    /// How much of what the network brings is kept on disk for reading back.
    spool_mb: Option<std::num::NonZeroU64>,
    /// How many nodes may be in memory before the trees of old sessions are dropped for good.
    pub max_nodes: Option<usize>,
}

impl Config {
    pub fn load() -> Result<Config> {
        let Some(path) = folder().map(|folder| folder.join("config.toml")) else {
            return Ok(Config::default());
        };
        match spanwatch_ingest::transport::files::read_document(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Config::default()),
            read => {
                let text = read.with_context(|| format!("cannot read {}", path.display()))?;
                toml::from_str(&text).map_err(|error| mistake(&path, &error))
            }
        }
    }

    pub fn spool_cap(&self) -> u64 {
        self.spool_mb.map_or(spanwatch_ingest::storage::Bodies::DEFAULT_CAP, |megabytes| {
            megabytes.get().saturating_mul(1_000_000)
        })
    }

    pub fn settings(&self, look: &LookArgs) -> Result<Settings> {
        let shown = |path: PathBuf| path.display().to_string();
        Ok(Settings {
            theme: theme(look.theme.as_deref().or(self.theme.as_deref()).unwrap_or("default"))?,
            keymap: Keymap::new(&self.keys),
            zone: jiff::tz::TimeZone::system(),
            colour: std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            ascii: look.ascii || self.ascii,
            mouse: !look.no_mouse && self.mouse.unwrap_or(true),
            cwd: std::env::current_dir().ok().map(shown),
            home: std::env::home_dir().map(shown),
        })
    }
}

/// `~/.config/spanwatch` on every platform, unless `XDG_CONFIG_HOME` moves it.
fn folder() -> Option<PathBuf> {
    use etcetera::BaseStrategy;
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("spanwatch"))
}

/// A built-in theme, one in the config folder's `themes`, or a file.
fn theme(name: &str) -> Result<Theme> {
    let default = Theme::default().patched(THEMES[0].1)?;
    let own = folder()
        .map(|folder| folder.join("themes").join(format!("{name}.toml")))
        .filter(|path| path.exists());
    let Some(path) = own.or(name.ends_with(".toml").then(|| name.into())) else {
        let Some((_, built_in)) = THEMES.iter().find(|(known, _)| *known == name) else {
            bail!(
                "there is no theme `{name}`. Choose {}, or give a .toml file.",
                THEMES.map(|(name, _)| name).join(", ")
            );
        };
        return Ok(default.patched(built_in)?);
    };
    let text = spanwatch_ingest::transport::files::read_document(&path)
        .with_context(|| format!("cannot read the theme {}", path.display()))?;
    default.patched(&text).map_err(|error| mistake(&path, &error))
}

/// toml's own message gives the line and column, and quotes the line with its key.
fn mistake(path: &Path, error: &toml::de::Error) -> anyhow::Error {
    anyhow!("{}: {}", path.display(), error.to_string().trim_end())
}

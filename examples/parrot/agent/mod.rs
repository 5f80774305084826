//! Parrot, an agent that does not exist.

mod hooks;
mod read;
mod wiring;

use spanwatch_ingest::api::hooks::HookProtocol;
use spanwatch_ingest::api::wiring::{Installation, Wiring};
use spanwatch_ingest::api::{Agent, Formats, Home, Places};
use spanwatch_model::ToolClass;

const NAME: &str = "parrot";

const INSTALLATION: Installation = Installation {
    program: "parrot",
    folder_variable: "PARROT_HOME",
    usual_folder: ".parrot",
    settings_file: "settings.json",
};

pub struct Parrot;

impl Agent for Parrot {
    fn name(&self) -> &'static str {
        NAME
    }

    fn title(&self) -> &'static str {
        "Parrot"
    }

    fn formats(&self) -> Formats {
        const FORMATS: Formats = Formats { records: &[&read::CHAT], ..Formats::NONE };
        FORMATS
    }

    fn homes(&self, places: &Places) -> Vec<Home> {
        let Some(root) = INSTALLATION.folder(places) else { return Vec::new() };
        vec![Home { folder: root.join("chats"), local: None, holds: |_| true, whole: false }]
    }

    fn tools(&self) -> &'static [(&'static str, ToolClass)] {
        &[("peck", ToolClass::Shell)]
    }

    fn wiring(&self) -> Option<&'static dyn Wiring> {
        Some(&wiring::ParrotWiring)
    }

    fn hooks(&self) -> Option<&'static dyn HookProtocol> {
        Some(&hooks::ParrotHooks)
    }
}

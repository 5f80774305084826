//! Parrot takes an OTLP address from a variable or its settings, and hooks from its settings.

use std::net::SocketAddr;

use serde_json::json;
use spanwatch_ingest::api::wiring::{
    Addition, Edit, Installation, Plan, Setup, Telemetry, Variables, Wanted, Wiring, WiringError,
    hooks,
};

use super::hooks::EVENTS;
use super::{INSTALLATION, NAME};

pub struct ParrotWiring;

impl Wiring for ParrotWiring {
    fn installation(&self) -> Installation {
        INSTALLATION
    }

    fn variables(&self, address: SocketAddr) -> Variables {
        vec![("PARROT_OTLP".into(), format!("http://{address}"))]
    }

    fn setup(&self, setup: Setup<'_>) -> Result<Plan, WiringError> {
        let mut wanted = Wanted::nothing_in(setup.file);
        if let Some(address) = setup.address {
            let additions = vec![Addition::key("otlp", "url", format!("http://{address}"))];
            wanted.telemetry = Some(Telemetry { address, additions });
        }
        let command = hooks::command_for(NAME)?;
        for event in EVENTS {
            wanted.hooks.push(hooks::on(event, json!({"hooks": [{"command": command}]})));
        }
        Ok(Plan { edits: vec![Edit::Add(wanted)], ..Plan::default() })
    }
}

//! `spanwatch record`: the receiver without a screen.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use spanwatch_ingest::api::{Delivery, Inlet};
use spanwatch_ingest::storage::{Bodies, lock};
use spanwatch_model::Intake;
use spanwatch_report::figures;

use crate::cli::RecordArgs;
use crate::network::{Network, check_forwarded};
use crate::output;
use crate::output::warn;
use crate::registry::registry;

pub fn run(args: &RecordArgs) -> Result<()> {
    let network = Network::new(&args.network)?;
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    crate::job_control::go_to_background_on_ctrl_z()?;
    let bodies = Arc::new(Bodies::new(None, Some(output::create_recording(&args.file)?)));
    let intake = Arc::new(Mutex::new(Intake::default()));
    let counts = intake.clone();
    let deliver = move |delivery: Delivery| {
        let mut intake = lock(&counts);
        for text in delivery.notices() {
            // A misconfigured exporter repeats its mistake every second.
            if intake.notices.iter().all(|known| known.text != *text) {
                warn(text);
            }
        }
        delivery.report_to(&mut intake);
    };
    let (receiver, problems) = network.listen(Inlet {
        registry: registry(),
        bodies: bodies.clone(),
        deliver: Arc::new(deliver),
    })?;
    if receiver.listening.is_empty() {
        if let Err(error) = std::fs::remove_file(&args.file) {
            log::warn!("cannot remove {}: {error}", args.file.display());
        }
        bail!("{}", problems.join("\n"));
    }
    for problem in &problems {
        warn(problem);
    }
    let addresses: Vec<String> = receiver.listening.iter().map(SocketAddr::to_string).collect();
    warn(&format!(
        "Recording OTLP from {} to {}. Ctrl-C stops.",
        addresses.join(", "),
        args.file.display()
    ));

    signals.forever().next();
    drop(receiver);
    bodies.sync()?;
    let intake = lock(&intake);
    if let Some(forwarding) = &intake.forwarding {
        warn(&figures::forwarding(forwarding));
    }
    let requests = intake.signals.values().map(|signal| signal.requests).sum();
    warn(&format!("Saved {} to {}.", figures::plural(requests, "request"), args.file.display()));
    check_forwarded(intake.forwarding.as_ref())
}

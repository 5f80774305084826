//! `spanwatch record`: receiving without a screen. Nothing is kept in memory.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use spanwatch_ingest::api::{Delivery, Inlet};
use spanwatch_ingest::formats::statuses::StatusLog;
use spanwatch_ingest::storage::journal::Journal;
use spanwatch_ingest::storage::{Bodies, lock};
use spanwatch_model::Intake;
use spanwatch_report::{figures, notices};
use spanwatch_store::upkeep;

use crate::addresses::listed;
use crate::cli::RecordArgs;
use crate::config::Config;
use crate::control::{Keeper, listen_to_servers};
use crate::network::{Network, Ports, check_forwarded};
use crate::output;
use crate::output::warn;
use crate::registry::registry;

const LOOK_EVERY: Duration = Duration::from_millis(50);

pub fn run(args: &RecordArgs) -> Result<()> {
    let network = Network::new(&args.network)?;
    let signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    crate::job_control::go_to_background_on_ctrl_z()?;
    match &args.file {
        Some(file) => save_to(file, network, signals),
        None => keep_journal(network, signals),
    }
}

fn save_to(file: &Path, network: Network, mut signals: Signals) -> Result<()> {
    let (inlet, intake) = counting_inlet(Bodies::new(None, Some(output::create_recording(file)?)));
    let (receiver, problems) = network.listen(inlet.clone())?;
    if receiver.listening.is_empty() {
        if let Err(error) = std::fs::remove_file(file) {
            log::warn!("cannot remove {}: {error}", file.display());
        }
        bail!("{}", problems.join("\n"));
    }
    for problem in &problems {
        warn(problem);
    }
    let from = listed(&receiver.listening);
    warn(&format!("Recording OTLP from {from} to {}. Ctrl-C stops.", file.display()));

    // Once the file is lost, exporters must not be told that their data has arrived.
    while signals.pending().next().is_none() && !inlet.bodies.has_lost_recording() {
        std::thread::sleep(LOOK_EVERY);
    }
    drop(receiver);
    inlet.bodies.sync()?;
    report(&lock(&intake), file)
}

fn keep_journal(network: Network, mut signals: Signals) -> Result<()> {
    let config = Config::load()?;
    let options = config.open_store();
    if config.retention().age.is_zero() {
        bail!("with keep_days = 0 there is no journal to keep.\n  Raise it, or name a file.");
    }
    let folder = options.journal.clone().context("there is no home folder for the journal")?;
    let journal = Journal::new(Some(folder.clone()), config.retention());
    let (inlet, intake) = counting_inlet(Bodies::new(None, None).with_journal(journal));

    let ports = Ports::open(network, inlet.clone(), |_| {})?;
    let keeper = Keeper::start(inlet.clone(), ports.listening.clone(), || {})
        .context("cannot take the agents' hooks")?;
    listen_to_servers(options.registry, &options.places, &inlet);
    let statuses = StatusLog::new(inlet);
    let writer = keeper.clone();
    statuses.write_while(move || writer.is_ours());
    let follower = statuses.follow(options.registry, &options.places);
    upkeep::keep_pruning(options, config.retention());

    for problem in &ports.problems {
        warn(problem);
    }
    if !keeper.is_ours() || !ports.shared.is_empty() {
        warn("Another spanwatch is keeping the journal. This one takes over when it ends.");
    }
    let what = match &ports.listening.addresses()[..] {
        [] => "hooks and statuses".to_owned(),
        addresses => format!("hooks, statuses and OTLP from {}", listed(addresses)),
    };
    warn(&format!("Recording {what} to {}. Ctrl-C stops.", folder.display()));

    signals.forever().next();
    drop(follower);
    drop(ports);
    keeper.flush();
    report(&lock(&intake), &folder)
}

/// An inlet that prints notices, counts what arrives, and drops the facts.
fn counting_inlet(bodies: Bodies) -> (Inlet, Arc<Mutex<Intake>>) {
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
    (Inlet::new(registry(), Arc::new(bodies), deliver), intake)
}

fn report(intake: &Intake, destination: &Path) -> Result<()> {
    if let Some(forwarding) = &intake.forwarding {
        warn(&notices::forwarding(forwarding));
    }
    let requests = intake.signals.values().map(|signal| signal.requests).sum();
    warn(&format!("Saved {} to {}.", figures::plural(requests, "request"), destination.display()));
    check_forwarded(intake.forwarding.as_ref())
}

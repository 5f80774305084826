//! `spanwatch record`: the receiver without a screen.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow, bail};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use spanwatch_ingest::{Bodies, DEFAULT_ADDRESSES, Delivery, Inlet, Receiver, Recording};
use spanwatch_model::Intake;
use spanwatch_ui::figures;

use crate::cli::{NetworkArgs, RecordArgs};
use crate::output::warn;

pub fn run(args: &RecordArgs) -> Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    let bodies = Arc::new(Bodies::new(None, Some(create(&args.file)?)));
    let intake = Arc::new(Mutex::new(Intake::default()));
    let counts = intake.clone();
    let deliver = move |delivery: Delivery| {
        delivery.notices.iter().for_each(|notice| warn(notice));
        counts.lock().map(|mut intake| delivery.report_to(&mut intake)).ok();
    };
    let (receiver, problems) = listen(&args.network, Inlet { bodies: bodies.clone(), deliver: Arc::new(deliver) })?;
    if receiver.listening.is_empty() {
        std::fs::remove_file(&args.file).ok();
        bail!("{}", problems.join("\n"));
    }
    problems.iter().for_each(|problem| warn(problem));
    let addresses: Vec<String> = receiver.listening.iter().map(SocketAddr::to_string).collect();
    warn(&format!("Recording OTLP from {} to {}. Ctrl-C stops.", addresses.join(", "), args.file.display()));

    signals.forever().next();
    drop(receiver);
    bodies.sync().with_context(|| format!("cannot write to {}", args.file.display()))?;
    let requests = intake.lock().map_or(0, |intake| intake.signals.values().map(|signal| signal.requests).sum());
    warn(&format!("Saved {} to {}.", figures::plural(requests, "request"), args.file.display()));
    Ok(())
}

pub fn create(path: &Path) -> Result<Recording> {
    Recording::create(path).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            anyhow!("{} exists already, and a recording never overwrites. Pick another name.", path.display())
        }
        _ => anyhow!(error).context(format!("cannot create {}", path.display())),
    })
}

/// Starts the receiver, and says which addresses could not be had.
pub fn listen(network: &NetworkArgs, inlet: Inlet) -> Result<(Receiver, Vec<String>)> {
    let addresses = network.listen.as_ref().map_or(&DEFAULT_ADDRESSES[..], |addresses| &addresses.0);
    let receiver = Receiver::start(addresses, inlet).context("cannot start the OTLP receiver")?;
    // Many machines have no IPv6, which is only worth a word if it leaves nothing.
    let matters =
        |address: &SocketAddr, kind| address.is_ipv4() || kind == ErrorKind::AddrInUse || addresses.len() == 1;
    let problems =
        receiver.failed.iter().filter(|(address, error)| matters(address, error.kind())).map(|(address, error)| {
            match error.kind() {
                ErrorKind::AddrInUse => format!(
                    "cannot listen on {address}: another collector or viewer has it. Pick a free port with --listen."
                ),
                _ => format!("cannot listen on {address}: {error}"),
            }
        });
    let problems = problems.collect();
    Ok((receiver, problems))
}

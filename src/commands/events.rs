//! `spanwatch events`: the merged event stream, a line each, for pipes and screen readers.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::tz::TimeZone;
use spanwatch_ingest::storage::Bodies;
use spanwatch_model::{Intake, Snapshot, Time};
use spanwatch_report::events::{Entry, Feed, Masking};
use spanwatch_report::json;
use spanwatch_store::Engine;

use crate::cli::EventsArgs;
use crate::config::Config;
use crate::load::{collect, load};
use crate::output;
use crate::registry::registry;
use crate::viewer::sources::{Inputs, Sources};

/// Files that are written together are read one after the other, so their events are sorted over
/// this long.
const GATHERING: Duration = Duration::from_millis(50);
/// A process that has gone ends its calls with no data arriving.
const CLOCK: Duration = Duration::from_secs(1);

pub fn run(args: &EventsArgs) -> Result<()> {
    // Masking reads the whole of each text, so those that no file holds have to be kept.
    let bodies = Bodies::new(if args.no_mask { None } else { Some(Bodies::DEFAULT_CAP) }, None);
    if args.follow {
        return follow(args, bodies);
    }
    if args.paths.is_empty() {
        return print_history(args);
    }
    let engine = load(&args.paths, bodies)?;
    let snapshot = engine.snapshot();
    output::warn_of_damage(&snapshot.intake);
    Printer::new(args, &engine).print_new(&snapshot)
}

/// Every session there is would not fit in memory, so only their lines are held for sorting.
fn print_history(args: &EventsArgs) -> Result<()> {
    let collection = collect(&[])?;
    output::warn_of_damage(&collection.intake);
    let zone = TimeZone::system();
    let by_session = collection.visit(&Vec::from_iter(&collection.sessions), |session, bodies| {
        let mut snapshot = Snapshot::default();
        snapshot.sessions.push_back(Arc::new(session.clone()));
        let mut lines = Vec::new();
        for entry in Feed::default().take_new(&snapshot) {
            lines.push((entry.event.at, session.key(), line(entry, args, bodies, &zone)));
        }
        lines
    });
    let mut lines = Vec::from_iter(by_session.into_iter().flatten());
    lines.sort_by_key(|(at, session, _)| (*at, *session));
    let mut out = output::stdout();
    for (_, _, line) in lines {
        writeln!(out, "{}", line?)?;
    }
    Ok(out.flush()?)
}

fn line(entry: Entry<'_>, args: &EventsArgs, bodies: &Bodies, zone: &TimeZone) -> Result<String> {
    let masking = if args.no_mask { Masking::Off } else { Masking::On(bodies) };
    if args.json {
        return output::json_line(&json::Event::new(entry, masking));
    }
    Ok(entry.line(masking, zone))
}

fn follow(args: &EventsArgs, bodies: Bodies) -> Result<()> {
    let inputs = Inputs::Paths(args.paths.clone());
    inputs.check()?;
    let config = Config::load()?;
    let options = config.open_store();
    let engine = Engine::new(registry(), bodies);
    let mut printer = Printer::new(args, &engine);
    let (changes, changed) = mpsc::channel();
    // Sending fails only once the loop below has ended.
    let inlet = engine.inlet(move |_| _ = changes.send(()));
    engine.limit_memory(config.max_nodes, inlet.clone());
    let sources = Sources::start(inputs, None, &options, &engine, inlet)?;
    output::when_closed(|| std::process::exit(0));
    // A stream on stdin is worth following only until it ends.
    let is_stream = args.paths == [Path::new("-")];
    loop {
        let is_over = is_stream && sources.pipes_have_ended();
        wait_for_changes(&changed, if is_stream { GATHERING } else { CLOCK });
        let Some(snapshot) = engine.complete_snapshot() else { continue };
        printer.warn_of_new_notices(&snapshot.intake);
        printer.print_new(&snapshot)?;
        if is_over {
            return Ok(());
        }
    }
}

/// Waits for a first change, and then for those that come with it.
fn wait_for_changes(changed: &Receiver<()>, timeout: Duration) {
    if changed.recv_timeout(timeout).is_err() {
        return;
    }
    let until = Instant::now() + GATHERING;
    while let Some(left) = until.checked_duration_since(Instant::now()) {
        if changed.recv_timeout(left).is_err() {
            return;
        }
    }
}

struct Printer<'a> {
    args: &'a EventsArgs,
    bodies: &'a Bodies,
    zone: TimeZone,
    feed: Feed,
    last_notice: Option<Time>,
}

impl<'a> Printer<'a> {
    fn new(args: &'a EventsArgs, engine: &'a Engine) -> Printer<'a> {
        Printer {
            args,
            bodies: &engine.bodies,
            zone: TimeZone::system(),
            feed: Feed::default(),
            last_notice: None,
        }
    }

    fn print_new(&mut self, snapshot: &Snapshot) -> Result<()> {
        let mut out = output::stdout();
        for entry in self.feed.take_new(snapshot) {
            writeln!(out, "{}", line(entry, self.args, self.bodies, &self.zone)?)?;
        }
        Ok(out.flush()?)
    }

    fn warn_of_new_notices(&mut self, intake: &Intake) {
        for notice in &intake.notices {
            if Some(notice.at) > self.last_notice {
                output::warn(&notice.text);
            }
        }
        self.last_notice = intake.notices.iter().map(|notice| notice.at).max();
    }
}

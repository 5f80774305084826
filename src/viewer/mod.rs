//! The viewer: one loop owns the screen's state, and everything reaches it through one channel.
//! This file starts it, and cleans up after it.

mod alerts;
mod archive;
mod background;
mod clipboard;
mod commands;
mod companion;
mod event_loop;
mod external;
mod host;
mod message;
mod numbers;
mod orders;
mod publisher;
mod routes;
pub mod sources;
mod state;
mod terminal;

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use anyhow::{Result, bail};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;
use spanwatch_ingest::api::now;
use spanwatch_ingest::storage::Bodies;
use spanwatch_ingest::storage::journal::Journal;
use spanwatch_report::notices;
use spanwatch_store::{Engine, Options, upkeep};
use spanwatch_ui::App;

use self::alerts::Alerts;
use self::background::Waited;
pub use self::companion::Companion;
use self::host::Host;
use self::message::Message;
use self::publisher::Publisher;
pub use self::sources::Inputs;
use self::sources::Sources;
use self::state::Viewer;
use self::terminal::Screen;
use crate::cli::ViewArgs;
use crate::config::Config;
use crate::control::{Desk, HookState, Routes};
use crate::network::Network;
use crate::registry::registry;
use crate::{network, output};

/// Runs until the user quits. `prepare` sets the screen up before its first frame.
pub fn run(inputs: Inputs, args: &ViewArgs, prepare: impl FnOnce(&mut App)) -> Result<()> {
    run_beside(inputs, args, |app, _| {
        prepare(app);
        Ok(())
    })
}

/// The same, for what has to start once the viewer listens.
pub fn run_beside(
    inputs: Inputs,
    args: &ViewArgs,
    start: impl FnOnce(&mut App, Companion) -> Result<()>,
) -> Result<()> {
    let config = Config::load()?;
    let mut settings = config.settings(&args.look)?;
    inputs.check()?;
    // A mistake in these must not leave an empty `--record` file, which would block the next try.
    Network::new(&args.network)?;
    if !std::io::stdout().is_terminal() {
        bail!(
            "the viewer needs a terminal. For a pipe, use `spanwatch summary` or \
             `spanwatch events`."
        );
    }
    if !inputs.is_everything() {
        settings.cwd = None;
    }
    let mouse = settings.mouse;
    let options = config.open_store();
    let engine = new_engine(args, &config, &options)?;

    let (sender, messages) = mpsc::channel();
    forward_signals(sender.clone())?;
    let publisher = Publisher::start(engine.clone(), sender.clone());
    let inlet = publisher.inlet(&engine);
    engine.limit_memory(config.max_nodes, inlet.clone());
    engine.set_prices(&config.prices);
    let launched = now();
    let mut sources =
        Sources::start(inputs, Some(&args.network), &options, &engine, inlet.clone())?;
    let host = Host {
        engine: engine.clone(),
        history: sources.history.clone(),
        messages: sender.clone(),
        changes: publisher.changes(),
        numbers_file: if sources.follows_homes { numbers::file(&options) } else { None },
        warnings: Default::default(),
    };
    let mut app = App::new(settings, Arc::new(host), launched);
    if let Some(session) = sources.first_named() {
        engine.show(session);
        app.open_session(session);
    }
    if sources.follows_homes {
        upkeep::find_earlier_sessions(
            &options,
            sources.history.clone(),
            engine.clone(),
            inlet.clone(),
        );
    }
    upkeep::keep_pruning(options.clone(), config.retention());

    let desk = Desk::new(waker(sender.clone()));
    let hooks = HookState::new(waker(sender.clone()));
    let routes = Routes {
        desk: desk.clone(),
        engine: engine.clone(),
        inlet,
        hidden_hold: config.hidden_hold(),
    };
    let keeper = routes::open_to_hooks(args, &options, &mut sources, &hooks, &routes)?;
    routes::open_to_servers(&mut sources, &routes);
    let listening = sources.listening().addresses();
    start(&mut app, Companion { listening, engine: engine.clone(), inlet: routes.inlet.clone() })?;

    // After `spanwatch &`, taking the terminal would stop us with the port open.
    desk.mark_busy();
    if background::wait_for_terminal()? == Waited::ToldToEnd {
        desk.close();
        return Ok(engine.bodies.sync()?);
    }

    let alerts = Alerts::new(config.alerts, engine.bodies.clone(), now());
    let mut viewer = Viewer {
        app,
        engine,
        publisher,
        sources,
        desk,
        hooks,
        keeper,
        alerts,
        screen: Screen::enter(mouse, sender.clone())?,
        messages: sender,
        exports: Vec::new(),
    };
    let result = viewer.run(&messages);
    let cleaned_up = clean_up(viewer);
    result.and(cleaned_up)
}

fn new_engine(args: &ViewArgs, config: &Config, options: &Options) -> Result<Arc<Engine>> {
    let recording = args.record.as_deref().map(crate::output::create_recording).transpose()?;
    let journal = Journal::new(options.journal.clone(), config.retention());
    let bodies = Bodies::new(Some(config.spool_cap()), recording).with_journal(journal);
    Ok(Engine::new(registry(), bodies))
}

fn forward_signals(messages: Sender<Message>) -> Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT])?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            if messages.send(Message::Signal(signal)).is_err() {
                break;
            }
        }
    });
    Ok(())
}

fn waker(messages: Sender<Message>) -> impl Fn() + Send + Sync {
    move || {
        messages.send(Message::Wake).ok();
    }
}

fn clean_up(viewer: Viewer) -> Result<()> {
    let Viewer { screen, sources, desk, alerts, engine, app, exports, keeper, .. } = viewer;
    desk.close();
    drop(alerts);
    drop(screen);
    drop(sources);
    for export in exports {
        // A panic there would have ended the program.
        if let Ok(Some(reminder)) = export.join() {
            output::warn(&reminder);
        }
    }
    if let Some(keeper) = keeper {
        keeper.flush();
    }
    let forwarding = engine.forwarding();
    if let Some(forwarding) = &forwarding {
        output::warn(&notices::forwarding(forwarding));
    }
    engine.bodies.sync()?;
    // The process is about to end, and freeing a large model node by node would only delay the
    // prompt.
    std::mem::forget((app, engine));
    network::check_forwarded(forwarding.as_ref())
}

//! The viewer: one loop owns the screen's state, and everything reaches it through one channel.

mod alerts;
mod background;
mod clipboard;
mod external;
mod host;
mod orders;
mod publisher;
mod routes;
pub mod sources;
mod terminal;

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use spanwatch_ingest::api::now;
use spanwatch_ingest::storage::Bodies;
use spanwatch_report::export::{Disclosure, Export, ExportFormat};
use spanwatch_report::figures;
use spanwatch_store::{Engine, Memory};
use spanwatch_ui::{App, Command};

pub use self::alerts::AlertSettings;
use self::alerts::Alerts;
use self::background::Waited;
use self::publisher::Publisher;
pub use self::sources::Inputs;
use self::sources::Sources;
use self::terminal::Screen;
use crate::cli::ViewArgs;
use crate::config::Config;
use crate::control::{Attached, Desk};
use crate::registry::registry;

/// How long the first frame waits for data, so that a session at hand does not flash the welcome
/// text first.
const FIRST_FRAME: Duration = Duration::from_millis(4);

enum Message {
    Input(crossterm::event::Event),
    /// Input that arrived together with other keys, as pasted text does in a terminal that does not
    /// mark it.
    Burst(crossterm::event::Event),
    /// A snapshot is ready, or some background work is.
    Wake,
    Signal(i32),
    /// What to tell the user about an export that has ended.
    Exported(Result<String>),
    /// The terminal is gone.
    Closed,
}

struct Viewer {
    app: App,
    engine: Arc<Engine>,
    publisher: Publisher,
    sources: Sources,
    desk: Arc<Desk>,
    attached: Vec<Attached>,
    alerts: Alerts,
    screen: Screen,
    messages: Sender<Message>,
    /// Quitting waits for them, so that none is lost half written.
    exports: Vec<JoinHandle<()>>,
    /// Printed once the terminal is restored.
    farewell: Option<String>,
}

/// Runs until the user quits. `prepare` sets the screen up before its first frame.
pub fn run(inputs: Inputs, args: &ViewArgs, prepare: impl FnOnce(&mut App)) -> Result<()> {
    run_beside(inputs, args, |app, _| {
        prepare(app);
        Ok(())
    })
}

/// The same, for what has to start once the viewer listens. `start` is given the addresses.
pub fn run_beside(
    inputs: Inputs,
    args: &ViewArgs,
    start: impl FnOnce(&mut App, &[std::net::SocketAddr]) -> Result<()>,
) -> Result<()> {
    let config = Config::load()?;
    let mut settings = config.settings(&args.look)?;
    inputs.check()?;
    if !std::io::stdout().is_terminal() {
        bail!(
            "the viewer needs a terminal. For a pipe, use `spanwatch summary` or `spanwatch events`."
        );
    }
    settings.cwd = settings.cwd.filter(|_| inputs.is_everything());
    let recording = args.record.as_deref().map(crate::commands::record::create).transpose()?;
    let engine = Engine::new(registry(), Bodies::new(Some(config.spool_cap()), recording));

    let (sender, messages) = mpsc::channel();
    let mut signals =
        signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT])?;
    let (to_loop, mouse) = (sender.clone(), settings.mouse);
    std::thread::spawn(move || {
        signals.forever().try_for_each(|signal| to_loop.send(Message::Signal(signal)))
    });
    engine.limit_memory(Memory::for_viewer(config.max_nodes));
    let publisher = Publisher::start(engine.clone(), sender.clone());
    let host = host::Host {
        engine: engine.clone(),
        messages: sender.clone(),
        changes: publisher.changes(),
    };
    let mut app = App::new(settings, Arc::new(host), now());
    engine.price_in_background(&config.prices, publisher.inlet(&engine));
    let sources = Sources::start(inputs, Some(&args.network), &engine, publisher.inlet(&engine))?;
    let waker = sender.clone();
    let desk = Desk::new(args.breakpoints.clone(), move || drop(waker.send(Message::Wake)));
    let attached = routes::open(&sources, &desk, &engine, publisher.inlet(&engine))?;
    start(&mut app, sources.listening())?;

    // After `spanwatch &`, taking the terminal would stop us with the port open.
    desk.set_busy(true);
    if background::wait_for_terminal()? == Waited::ToldToEnd {
        return Ok(engine.bodies.sync()?);
    }

    let mut viewer = Viewer {
        app,
        engine,
        publisher,
        sources,
        desk,
        attached,
        alerts: Alerts::new(config.alerts.clone(), now()),
        screen: Screen::enter(mouse, sender.clone())?,
        messages: sender,
        exports: Vec::new(),
        farewell: None,
    };
    let result = viewer.run(&messages);
    let Viewer { screen, sources, desk, alerts, engine, app, farewell, exports, .. } = viewer;
    desk.close();
    drop((alerts, screen, sources));
    exports.into_iter().for_each(|export| _ = export.join());
    farewell.into_iter().for_each(|farewell| crate::output::warn(&farewell));
    engine
        .forwarding()
        .iter()
        .for_each(|forwarding| crate::output::warn(&figures::forwarding(forwarding)));
    let forwarded = crate::network::check_forwarded(engine.forwarding().as_ref());
    engine.bodies.sync()?;
    // The process is about to end, and freeing a large model node by node would only delay the
    // prompt.
    std::mem::forget((app, engine));
    result.and(forwarded)
}

impl Viewer {
    fn run(&mut self, messages: &Receiver<Message>) -> Result<()> {
        let first_frame = Instant::now() + FIRST_FRAME;
        let (mut wait, mut has_data) = (Some(FIRST_FRAME), false);
        loop {
            self.desk.set_busy(false);
            let first = match wait.map_or_else(
                || messages.recv().map_err(Into::into),
                |wait| messages.recv_timeout(wait),
            ) {
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                received => received.ok(),
            };
            self.desk.set_busy(true);
            // Keys act on what the user saw, so they are handled before a newer snapshot is taken
            // in.
            for message in first.into_iter().chain(messages.try_iter().take(256)) {
                if !self.handle(message)? {
                    return Ok(());
                }
            }
            self.app.act_on_lone_key(now());
            if !self.perform_all()? {
                return Ok(());
            }
            if let Some(snapshot) = self.publisher.take() {
                has_data |= !snapshot.sessions.is_empty() || !snapshot.intake.listings.is_empty();
                self.desk.review(&snapshot);
                self.attached.iter().for_each(|attached| attached.review(&snapshot));
                if let Err(error) = self.alerts.review(&snapshot) {
                    self.app.warn(format!("Cannot raise an alert: {error}."));
                }
                self.app.update(snapshot, now());
            }
            self.app.set_control(self.desk.control(), now());
            wait = first_frame.checked_duration_since(Instant::now()).filter(|_| !has_data);
            if wait.is_none() {
                self.screen.draw(&mut self.app)?;
                if !self.perform_all()? {
                    return Ok(());
                }
                wait = self.app.next_change();
            }
        }
    }

    /// Returns whether to go on.
    fn handle(&mut self, message: Message) -> Result<bool> {
        match &message {
            Message::Input(event) | Message::Burst(event) => self.alerts.note(event),
            Message::Signal(_) => self.app.disarm(),
            _ => {}
        }
        match message {
            Message::Input(event) => self.app.handle(event, now()),
            Message::Burst(event) => self.app.handle_in_burst(event, now()),
            Message::Wake => {}
            Message::Exported(Ok(done)) => self.app.tell(done),
            Message::Exported(Err(error)) => self.app.warn(format!("{error:#}")),
            Message::Signal(SIGTSTP) => return self.suspend(),
            Message::Signal(SIGCONT) => self.screen.resume()?,
            // Ctrl-C in a pager or an editor is meant for that program.
            Message::Signal(SIGINT | SIGQUIT) if self.screen.was_just_lent() => {}
            Message::Signal(_) | Message::Closed => return Ok(false),
        }
        self.perform_all()
    }

    /// Returns whether to go on.
    fn perform_all(&mut self) -> Result<bool> {
        for command in self.app.take_commands() {
            if !self.perform(command)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns whether to go on.
    fn perform(&mut self, command: Command) -> Result<bool> {
        match command {
            Command::Quit => return self.quit(),
            Command::Suspend => return self.suspend(),
            Command::CaptureMouse(on) => self.screen.capture_mouse(on)?,
            Command::Order(order) => {
                self.carry_out(order).unwrap_or_else(|error| self.app.warn(format!("{error:#}.")))
            }
            Command::Open(path) => self.sources.open(path),
            Command::Load(attempt) => self.sources.load(attempt),
            Command::Copy(text) => match clipboard::copy(&text) {
                Ok(done) => self.app.tell(done),
                Err(error) => self.app.warn(format!("Not copied: {error:#}.")),
            },
            Command::Export { format, with_content } => self.export(format, with_content),
            Command::Page(text) => self.show_in(external::PAGER, &text)?,
            Command::Edit(text) => self.show_in(external::EDITOR, &text)?,
            Command::Save { then_quit } => {
                if self.save() && then_quit {
                    return self.quit();
                }
            }
        }
        Ok(true)
    }

    /// The desk stays busy meanwhile, so prompts go back to their agents. Returns whether to go on.
    fn suspend(&mut self) -> Result<bool> {
        self.app.disarm();
        let waited = self.screen.lend(background::suspend)??;
        Ok(waited == Waited::InForeground)
    }

    fn show_in(&mut self, program: external::Program, text: &str) -> Result<()> {
        if let Err(error) = self.lend(|| external::show(program, text))? {
            self.app.warn(format!("{error:#}."));
        }
        Ok(())
    }

    fn export(&mut self, format: ExportFormat, with_content: bool) {
        let Some((session, now)) = self.app.shown() else { return };
        let (bodies, messages) = (self.engine.bodies.clone(), self.messages.clone());
        self.app.tell("Exporting…");
        self.exports.push(std::thread::spawn(move || {
            let disclosure = if with_content { Disclosure::Masked } else { Disclosure::NoContent };
            let export =
                Export { sessions: &[&session], bodies: &*bodies, format, disclosure, now };
            let path = crate::output::fresh_name(format.extension());
            let done = |masked| {
                format!(
                    "Exported to {}, with {} masked.",
                    path.display(),
                    figures::plural(masked, "secret")
                )
            };
            messages.send(Message::Exported(export.save(&path, false).map(done))).ok();
        }));
    }

    /// A viewer that waits for the user's pager or editor is not hung, so its stopped calls stay
    /// stopped.
    fn lend<T>(&mut self, run: impl FnOnce() -> T) -> std::io::Result<T> {
        self.desk.set_busy(false);
        self.app.disarm();
        self.screen.lend(run)
    }

    /// Only this way out lifts the breakpoints. Returns whether to go on.
    fn quit(&self) -> Result<bool> {
        self.desk.lift_breakpoints().context("cannot lift the breakpoints")?;
        Ok(false)
    }

    /// Returns whether a file was written.
    fn save(&mut self) -> bool {
        let path = crate::output::fresh_name("spanwatch");
        let saved = match self.engine.bodies.save(&path) {
            Ok(true) => "Saved",
            Ok(false) => "Saved only a part, since the spool could not keep it all",
            Err(error) => {
                self.app.warn(format!("Cannot save: {error}."));
                return false;
            }
        };
        let said = format!("{saved}. Open it with: spanwatch {}", path.display());
        self.app.tell(said.clone());
        self.farewell = Some(said);
        true
    }
}

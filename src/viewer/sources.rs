//! Starts the transports that a viewer's arguments call for.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::thread::JoinHandle;

use anyhow::{Result, bail};
use spanwatch_ingest::agents::eve::route::Attachment;
use spanwatch_ingest::api::{Inlet, Places};
use spanwatch_ingest::transport::files::{Follower, check_path};
use spanwatch_ingest::transport::otlp::Receiver;
use spanwatch_ingest::transport::stream::read_stream;
use spanwatch_store::{Engine, split_stdin, split_urls};

use crate::cli::NetworkArgs;
use crate::network::Network;
use crate::registry::registry;

pub enum Inputs {
    /// With none, the network and the agents' own folders.
    Paths(Vec<PathBuf>),
    /// Files that are part of the program, each with a name.
    Bundled(&'static [(&'static str, &'static [u8])]),
}

pub struct Sources {
    follower: Follower,
    pipes: Vec<JoinHandle<()>>,
    pub follows_homes: bool,
    pub receiver: Option<Receiver>,
    pub attachments: Vec<Attachment>,
}

impl Inputs {
    pub fn is_everything(&self) -> bool {
        matches!(self, Inputs::Paths(paths) if paths.is_empty())
    }

    /// Finds mistakes while they can still be printed.
    pub fn check(&self) -> Result<()> {
        let Inputs::Paths(paths) = self else { return Ok(()) };
        let (stdin, files) = split_stdin(paths);
        if stdin && std::io::stdin().is_terminal() {
            bail!("`-` reads a stream that is piped in, but stdin is the terminal.");
        }
        let (_, files) = split_urls(files)?;
        Ok(files.iter().try_for_each(|path| check_path(path, registry()))?)
    }
}

impl Sources {
    /// Without `network`, nothing is listened for.
    pub fn start(
        inputs: Inputs,
        network: Option<&NetworkArgs>,
        engine: &Engine,
        inlet: Inlet,
    ) -> Result<Sources> {
        let everything = inputs.is_everything();
        let paths = match inputs {
            Inputs::Paths(paths) => paths,
            Inputs::Bundled(files) => {
                files
                    .iter()
                    .try_for_each(|(name, bytes)| read_stream(*bytes, name, None, false, &inlet))?;
                Vec::new()
            }
        };
        let (stdin, paths) = split_stdin(&paths);
        let (sessions, paths) = split_urls(paths)?;
        let attachments =
            sessions.into_iter().map(|session| Attachment::start(session, inlet.clone())).collect();
        let (files, pipes): (Vec<PathBuf>, Vec<PathBuf>) =
            paths.into_iter().partition(|path| path.is_file() || path.is_dir());
        let follower =
            Follower::start(files, everything.then(Places::of_this_process), inlet.clone());
        let pipes = pipes.into_iter().map(Some).chain(stdin.then_some(None));
        let read = |(number, pipe)| {
            let inlet = inlet.clone();
            std::thread::spawn(move || {
                read_pipe(pipe, number, &inlet)
                    .unwrap_or_else(|error| inlet.notify(format!("{error:#}")))
            })
        };
        let pipes = (0..).zip(pipes).map(read).collect();
        let mut receiver = None;
        let is_wanted = |network: &&NetworkArgs| {
            everything || network.listen.is_some() || network.forward.is_some()
        };
        if let Some(network) = network.filter(is_wanted) {
            let (started, problems) = Network::new(network)?.listen(inlet.clone())?;
            engine.set_listening(started.listening.iter().map(SocketAddr::to_string).collect());
            // Both loopback addresses are usually taken together, and the last notice is the one on
            // screen.
            problems.into_iter().rev().for_each(|problem| {
                inlet.notify(format!("OTLP: {problem} Files are still followed."))
            });
            inlet.wake();
            receiver = Some(started);
        }
        Ok(Sources { follower, pipes, follows_homes: everything, receiver, attachments })
    }

    pub fn pipes_have_ended(&self) -> bool {
        !self.pipes.is_empty() && self.pipes.iter().all(JoinHandle::is_finished)
    }

    pub fn load(&self, attempt: spanwatch_model::Key) {
        self.follower.load(attempt);
    }

    pub fn listening(&self) -> &[SocketAddr] {
        self.receiver.as_ref().map_or(&[], |receiver| &receiver.listening)
    }

    pub fn open(&self, path: PathBuf) {
        self.follower.open(path);
    }
}

/// None is stdin.
fn read_pipe(path: Option<PathBuf>, number: u16, inlet: &Inlet) -> Result<()> {
    let Some(path) = path else {
        let read = read_stream(std::io::stdin(), "stdin", Some(number), true, inlet);
        if let Err(error) = read {
            inlet.notify(format!("{:#}", anyhow::Error::from(error)));
            // The writer may be an agent, which a full pipe would stall.
            std::io::copy(&mut std::io::stdin(), &mut std::io::sink())?;
        }
        return Ok(());
    };
    Ok(read_stream(
        std::fs::File::open(&path)?,
        &path.display().to_string(),
        Some(number),
        true,
        inlet,
    )?)
}

//! Starts the transports that a viewer's arguments call for.

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Result, bail};
use spanwatch_ingest::api::route::Route;
use spanwatch_ingest::api::{Age, Inlet};
use spanwatch_ingest::transport::files::Follower;
use spanwatch_ingest::transport::otlp::Receiver;
use spanwatch_ingest::transport::stream::read_stream;
use spanwatch_model::Key;
use spanwatch_model::insight::Archived;
use spanwatch_store::{Arguments, Engine, History, Options, Pipe};

use crate::cli::NetworkArgs;
use crate::network::Network;
use crate::registry::registry;

pub struct Sources {
    follower: Follower,
    /// The sessions that were named by their ids, each with what follows its files.
    named: Vec<(Key, Follower)>,
    /// Where the list of sessions comes from.
    pub history: Arc<History>,
    pipes: Vec<JoinHandle<()>>,
    pub follows_homes: bool,
    pub receiver: Option<Receiver>,
    /// One for each URL. Its session is followed for as long as the route exists.
    pub attached: Vec<Box<dyn Route>>,
}

pub enum Inputs {
    /// With none, the network and the agents' own folders.
    Paths(Vec<PathBuf>),
    /// Files that are part of the program, each with a name.
    Bundled(&'static [(&'static str, &'static [u8])]),
}

impl Sources {
    /// Without `network`, nothing is listened for.
    pub fn start(
        inputs: Inputs,
        network: Option<&NetworkArgs>,
        options: &Options,
        engine: &Engine,
        inlet: Inlet,
    ) -> Result<Sources> {
        if let Inputs::Bundled(files) = inputs {
            for (name, bytes) in files {
                read_stream(*bytes, name, None, Age::History, &inlet)?;
            }
        }
        let follows_homes = inputs.is_everything();
        let arguments = inputs.arguments()?;
        let mut named = Vec::new();
        for Archived { digest, whereabouts } in arguments.find_sessions(options)? {
            let files = whereabouts.files.iter().map(|file| file.to_path_buf()).collect();
            let inlet = inlet.only(whereabouts.addresses.clone());
            named.push((digest.key(), Follower::start(files, Vec::new(), inlet)));
        }
        let Arguments { pipes, sessions, files, .. } = arguments;
        let attached = sessions.iter().map(|session| session.follow(&inlet)).collect();
        let (homes, history) = if follows_homes {
            (options.homes_to_follow(), History::of_homes(options))
        } else {
            (Vec::new(), History::of_paths(files.clone(), options))
        };
        let history = Arc::new(history);
        let follower = Follower::start(files, homes, inlet.clone());
        let pipes = pipes.into_iter().map(|pipe| follow_pipe(pipe, inlet.clone())).collect();

        let mut receiver = None;
        if let Some(network) = network
            && (follows_homes || network.listen.is_some() || network.forward.is_some())
        {
            receiver = Some(listen(network, engine, &inlet)?);
        }
        Ok(Sources { follower, named, history, pipes, follows_homes, receiver, attached })
    }

    pub fn pipes_have_ended(&self) -> bool {
        !self.pipes.is_empty() && self.pipes.iter().all(JoinHandle::is_finished)
    }

    pub fn load(&self, attempt: Key) {
        self.follower.load(attempt);
    }

    pub fn listening(&self) -> &[SocketAddr] {
        self.receiver.as_ref().map_or(&[], |receiver| &receiver.listening)
    }

    pub fn first_named(&self) -> Option<Key> {
        self.named.first().map(|(session, _)| *session)
    }
}

impl Inputs {
    pub fn is_everything(&self) -> bool {
        matches!(self, Inputs::Paths(paths) if paths.is_empty())
    }

    /// Finds mistakes while they can still be printed.
    pub fn check(&self) -> Result<()> {
        let arguments = self.arguments()?;
        if arguments.pipes.iter().any(Pipe::is_stdin) && io::stdin().is_terminal() {
            bail!("`-` reads a stream that is piped in, but stdin is the terminal.");
        }
        Ok(arguments.check_files(registry())?)
    }

    fn arguments(&self) -> Result<Arguments> {
        match self {
            Inputs::Paths(paths) => Ok(Arguments::sort(paths, registry())?),
            Inputs::Bundled(_) => Ok(Arguments::default()),
        }
    }
}

fn follow_pipe(pipe: Pipe, inlet: Inlet) -> JoinHandle<()> {
    std::thread::spawn(move || {
        let Err(error) = pipe.follow(&inlet) else { return };
        inlet.notify(format!("{:#}", anyhow::Error::from(error)));
        // The writer may be an agent, which a full pipe would stall.
        if pipe.is_stdin()
            && let Err(error) = io::copy(&mut io::stdin(), &mut io::sink())
        {
            inlet.notify(error.to_string());
        }
    })
}

fn listen(network: &NetworkArgs, engine: &Engine, inlet: &Inlet) -> Result<Receiver> {
    let (receiver, problems) = Network::new(network)?.listen(inlet.clone())?;
    engine.set_listening(receiver.listening.iter().map(SocketAddr::to_string).collect());
    // Both loopback addresses are usually taken together, and the last notice is the one on screen.
    for problem in problems.iter().rev() {
        inlet.notify(format!("OTLP: {problem} Files are still followed."));
    }
    inlet.wake();
    Ok(receiver)
}

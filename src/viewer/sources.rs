//! Starts the transports that a viewer's arguments call for.

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Result, bail};
use spanwatch_ingest::api::route::Route;
use spanwatch_ingest::api::{Age, Inlet, now};
use spanwatch_ingest::formats::statuses::StatusLog;
use spanwatch_ingest::transport::files::Follower;
use spanwatch_ingest::transport::stream::read_stream;
use spanwatch_model::Key;
use spanwatch_model::insight::Archived;
use spanwatch_store::{Arguments, Engine, History, Options, Pipe, follow_session};

use crate::cli::NetworkArgs;
use crate::control::Keeper;
use crate::network::{Listening, Network, Ports};
use crate::registry::registry;

pub struct Sources {
    follower: Follower,
    /// The sessions that were named by their ids, each with what follows its files.
    named: Vec<(Key, Follower)>,
    /// Where the list of sessions comes from.
    pub history: Arc<History>,
    pipes: Vec<JoinHandle<()>>,
    pub follows_homes: bool,
    pub ports: Option<Ports>,
    /// Gets what the agents' statuses show.
    pub statuses: StatusLog,
    /// What only a viewer of saved files needs, once it takes hooks.
    extra_followers: Vec<Follower>,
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
        engine: &Arc<Engine>,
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
        let found = now();
        for Archived { digest, whereabouts } in arguments.find_sessions(options)? {
            named.push((digest.key(), follow_session(&whereabouts, found, options, &inlet)));
        }
        let Arguments { pipes, sessions, files, .. } = arguments;
        let attached = sessions.iter().map(|session| session.follow(&inlet)).collect();
        let (homes, history) = if follows_homes {
            (options.homes_to_follow(), History::of_homes(options))
        } else {
            (Vec::new(), History::of_paths(files.clone(), options))
        };
        let history = Arc::new(history);
        let statuses = StatusLog::new(inlet.clone());
        // A status file that was saved and opened is no news.
        let followed = if follows_homes { statuses.beside(inlet.clone()) } else { inlet.clone() };
        let follower = Follower::start(files, homes, followed);
        let pipes = pipes.into_iter().map(|pipe| follow_pipe(pipe, inlet.clone())).collect();

        let mut ports = None;
        if let Some(network) = network
            && (follows_homes || network.listen.is_some() || network.forward.is_some())
        {
            ports = Some(listen(network, engine, &inlet)?);
        }
        Ok(Sources {
            follower,
            named,
            history,
            pipes,
            follows_homes,
            ports,
            statuses,
            attached,
            extra_followers: Vec::new(),
        })
    }

    /// For a viewer that takes hooks. It may come to be the keeper, and until then it finds their
    /// records in the journal.
    pub fn follow_for_hooks(&mut self, keeper: &Keeper, options: &Options, inlet: &Inlet) {
        if self.follows_homes {
            return;
        }
        self.extra_followers.push(self.statuses.follow(options.registry, &options.places));
        if !keeper.is_ours() {
            let journal = Vec::from_iter(options.journal_to_follow());
            self.extra_followers.push(Follower::start(Vec::new(), journal, inlet.clone()));
        }
    }

    pub fn pipes_have_ended(&self) -> bool {
        !self.pipes.is_empty() && self.pipes.iter().all(JoinHandle::is_finished)
    }

    pub fn load(&self, attempt: Key) {
        self.follower.load(attempt);
    }

    pub fn listening(&self) -> Listening {
        self.ports.as_ref().map(|ports| ports.listening.clone()).unwrap_or_default()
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

fn listen(network: &NetworkArgs, engine: &Arc<Engine>, inlet: &Inlet) -> Result<Ports> {
    let (engine, waker) = (engine.clone(), inlet.clone());
    let show = move |addresses: &[SocketAddr]| {
        engine.set_listening(addresses.iter().map(SocketAddr::to_string).collect());
        waker.wake();
    };
    let ports = Ports::open(Network::new(network)?, inlet.clone(), show)?;
    // Both loopback addresses are usually taken together, and the last notice is the one on screen.
    for problem in ports.problems.iter().rev() {
        inlet.notify(format!("OTLP: {problem} Files are still followed."));
    }
    Ok(ports)
}

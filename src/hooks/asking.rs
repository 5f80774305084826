//! A hook's side of a prompt: it asks every viewer, and the first answer wins.

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use super::messages::{Answered, Farewell, Reply, Request};
use super::socket::{self, Endpoint, SocketId};

/// A viewer that holds a hook says so several times a second.
pub const SILENCE: Duration = Duration::from_secs(2);
/// A viewer that opens while the prompt waits, such as a popup, is asked within this time.
const LOOK_EVERY: Duration = Duration::from_millis(200);

/// Each viewer has a thread, so that one which is suspended holds up no other.
pub struct Asking {
    request: Arc<Request>,
    viewers: Vec<Asked>,
    /// The index of the viewer whose answer counts.
    winner: Option<usize>,
    sender: Sender<Ending>,
    endings: Receiver<Ending>,
}

struct Asked {
    socket: SocketId,
    stream: Arc<UnixStream>,
    is_holding: bool,
}

/// A viewer holds the prompt no longer.
struct Ending {
    viewer: usize,
    answer: Option<Answered>,
}

impl Asking {
    pub fn start(request: Arc<Request>) -> Asking {
        let (sender, endings) = mpsc::channel();
        let mut asking = Asking { request, viewers: Vec::new(), winner: None, sender, endings };
        asking.ask_new_viewers();
        asking
    }

    /// None once no viewer is left, or at the deadline.
    pub fn first_answer(&mut self, deadline: Option<Instant>) -> Option<Answered> {
        while self.viewers.iter().any(|viewer| viewer.is_holding) {
            if let Ok(Ending { viewer, answer }) = self.endings.recv_timeout(LOOK_EVERY) {
                self.viewers[viewer].is_holding = false;
                if answer.is_some() {
                    self.winner = Some(viewer);
                    return answer;
                }
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return None;
            }
            self.ask_new_viewers();
        }
        None
    }

    /// Tells each viewer how it ended. One that is suspended reads that when it goes on.
    pub fn close(self) {
        for (index, viewer) in self.viewers.iter().enumerate() {
            let farewell = match self.winner {
                Some(winner) if winner == index => Farewell::Taken,
                Some(_) => Farewell::AnsweredElsewhere,
                None => Farewell::HandedBack,
            };
            // It fails for a viewer that has withdrawn, or whose buffer is full.
            if viewer.stream.set_nonblocking(true).is_ok() {
                socket::send(&viewer.stream, &farewell).ok();
            }
        }
    }

    fn ask_new_viewers(&mut self) {
        for slot in Endpoint::live_slots() {
            if let Err(error) = self.ask_if_new(slot) {
                log::debug!("cannot ask a viewer: {}", error.kind());
            }
        }
    }

    fn ask_if_new(&mut self, slot: Endpoint) -> io::Result<()> {
        let socket = slot.socket_id()?;
        if self.viewers.iter().any(|viewer| viewer.socket == socket) {
            return Ok(());
        }
        let stream = Arc::new(slot.connect()?);
        // The slot may have changed hands since the look above.
        let socket = slot.socket_id()?;
        let (request, endings) = (self.request.clone(), self.sender.clone());
        let viewer = self.viewers.len();
        let connection = stream.clone();
        std::thread::Builder::new().spawn(move || {
            let answer = ask(&connection, &request);
            if let Err(error) = &answer {
                log::debug!("a viewer gave no answer: {}", error.kind());
            }
            endings.send(Ending { viewer, answer: answer.ok() }).ok();
        })?;
        self.viewers.push(Asked { socket, stream, is_holding: true });
        Ok(())
    }
}

fn ask(stream: &UnixStream, request: &Request) -> io::Result<Answered> {
    stream.set_write_timeout(Some(SILENCE))?;
    stream.set_read_timeout(Some(SILENCE))?;
    socket::send(stream, request)?;
    let mut reader = BufReader::new(stream);
    loop {
        if let Reply::Answer(answer) = socket::receive(&mut reader)? {
            return Ok(answer);
        }
    }
}

//! Reads a session's stream and its subagents', and resumes each where it broke off.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::address::{Address, Refusal};
use crate::agents::eve::read::{Child, Greeting, Line};
use crate::api::{Age, Inlet, Lookup, Origin, now};
use crate::storage::lock;
use crate::storage::recording::{FIRST_OTHER_STREAM, Payload};
use crate::transport::decoder::{Decoder, LONGEST_RECORD, Storage};

/// eve ends a connection after a minute. One that lasts longer is renewed anyway, which also finds
/// a dead one.
const LEASE: Duration = Duration::from_secs(75);
/// eve 0.17 sends nothing for an unknown session, and never ends a response. Silence this long is
/// taken to mean an unknown session, or the end of what is stored.
pub const SILENCE: Duration = Duration::from_secs(3);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A subagent's session may not exist yet when it is announced, or may be on another server for
/// good.
const SUBAGENT_ATTEMPTS: u32 = 6;
/// How often a command that reads once asks a session that is not ready.
const NOT_READY_ATTEMPTS: u32 = 5;
/// Each followed stream has a thread and a connection.
const MOST_FOLLOWED: usize = 128;
/// Numbers the streams in a recording.
static NEXT_STREAM: AtomicU16 = AtomicU16::new(FIRST_OTHER_STREAM);

/// What the streams of a session and its subagents share.
pub struct Streams {
    pub inlet: Inlet,
    mode: Mode,
    stopped: AtomicBool,
    sessions: Mutex<BTreeSet<String>>,
    /// The subagents' streams that are not being read yet.
    queue: Mutex<Vec<Stream>>,
    version: Mutex<Option<u64>>,
    root_lines: AtomicU64,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// As far as the session has got, one stream after the other.
    Once,
    /// Until it is stopped, each stream on a thread of its own.
    Follow,
}

/// One session's stream, over any number of connections.
struct Stream {
    address: Address,
    /// None for the root, which is the session that the user named.
    parent: Option<Parent>,
    decoder: Decoder,
    number: u16,
    /// How many stored lines have been read, which is where the next connection starts.
    stored_lines: u64,
    has_connected: bool,
    /// What the user was last told is wrong.
    trouble: Option<String>,
}

/// The session and the call that started a subagent.
struct Parent {
    session: String,
    call: String,
}

/// Where in its stream a batch of lines lies.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    Middle,
    End,
}

/// How a connection ended.
enum Ending {
    Finished,
    Closed,
    /// Its time ran out, this long after its last line.
    TimedOut(Duration),
}

/// Reads a session as far as it has got. A subagent's stream that cannot be read is counted.
pub fn read_once(address: &Address, inlet: &Inlet) -> Result<(), Refusal> {
    let streams = Streams::new(address, inlet, Mode::Once);
    Stream::new(address.clone(), None, inlet.registry).read(&streams)?;
    while let Some(child) = streams.next_queued() {
        child.read_or_give_up(&streams);
    }
    Ok(())
}

/// Follows a session until [`Streams::stop`]. What goes wrong becomes a notice.
pub fn follow(address: &Address, inlet: &Inlet) -> Arc<Streams> {
    let streams = Streams::new(address, inlet, Mode::Follow);
    streams.spawn(Stream::new(address.clone(), None, inlet.registry));
    streams
}

impl Streams {
    fn new(root: &Address, inlet: &Inlet, mode: Mode) -> Arc<Streams> {
        Arc::new(Streams {
            inlet: inlet.clone(),
            mode,
            stopped: AtomicBool::new(false),
            sessions: Mutex::new(BTreeSet::from([root.session.clone()])),
            queue: Mutex::default(),
            version: Mutex::default(),
            root_lines: AtomicU64::new(0),
        })
    }

    pub fn stop(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }

    /// The root stream's version, if the server names one.
    pub fn version(&self) -> Option<u64> {
        *lock(&self.version)
    }

    /// How many of the root stream's stored lines the model has.
    pub fn root_lines(&self) -> u64 {
        self.root_lines.load(Ordering::Acquire)
    }

    fn spawn(self: &Arc<Self>, stream: Stream) {
        // Each thread holds one reference and the route holds one, so this counts the threads.
        if Arc::strong_count(self) > MOST_FOLLOWED {
            stream.give_up(&format!("{MOST_FOLLOWED} streams are followed already"), self);
            return;
        }
        let streams = self.clone();
        std::thread::spawn(move || stream.read_or_give_up(&streams));
    }

    /// The child's address is made from its id alone. The path that the stream gives for it is
    /// never used.
    fn add_child(self: &Arc<Self>, parent: &Stream, child: Child) {
        let Some(address) = parent.address.sibling(&child.session) else {
            let cause = "a subagent's session id is not a plain name, so its stream is not read";
            parent.report_damage(cause, format!("eve: {cause}."), self);
            return;
        };
        let is_new = lock(&self.sessions).insert(child.session);
        if !is_new {
            return;
        }
        let parent = Parent { session: parent.address.session.clone(), call: child.call };
        let stream = Stream::new(address, Some(parent), self.inlet.registry);
        match self.mode {
            Mode::Follow => self.spawn(stream),
            Mode::Once => lock(&self.queue).push(stream),
        }
    }

    fn next_queued(&self) -> Option<Stream> {
        lock(&self.queue).pop()
    }

    fn is_following(&self) -> bool {
        self.mode == Mode::Follow
    }

    fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }
}

impl Stream {
    fn new(address: Address, parent: Option<Parent>, lookup: &'static dyn Lookup) -> Stream {
        Stream {
            address,
            parent,
            decoder: Decoder::new(Origin::default(), lookup),
            number: NEXT_STREAM.fetch_add(1, Ordering::Relaxed),
            stored_lines: 0,
            has_connected: false,
            trouble: None,
        }
    }

    fn read_or_give_up(mut self, streams: &Arc<Streams>) {
        if let Err(refusal) = self.read(streams) {
            self.give_up(&refusal.to_string(), streams);
        }
    }

    /// Connects until the stream ends, or until trying again cannot help.
    fn read(&mut self, streams: &Arc<Streams>) -> Result<(), Refusal> {
        // How many connections in a row have brought nothing.
        let mut failures = 0;
        while !streams.is_stopped() {
            let lines_before = self.stored_lines;
            let began = Instant::now();
            let ending = self.connect_and_read(streams);
            if self.is_done(&ending, streams.mode) {
                break;
            }
            let refusal = self.refusal_in(ending);
            let was_idle = refusal.is_none() && began.elapsed() > SILENCE;
            if self.stored_lines > lines_before || was_idle {
                failures = 0;
            } else {
                failures += 1;
            }
            if let Some(refusal) = refusal {
                if !self.may_retry(&refusal, failures, streams.mode) {
                    return Err(refusal);
                }
                self.report_trouble(refusal.to_string(), streams);
            }
            // No pause after a connection that worked. Then 0.25 s, 0.75 s, 1.75 s and so on.
            let pause = FIRST_PAUSE * (2_u32.pow(failures.min(8)) - 1);
            std::thread::sleep(pause.min(LONGEST_PAUSE));
        }
        Ok(())
    }

    fn is_done(&self, ending: &Result<Ending, Refusal>, mode: Mode) -> bool {
        match ending {
            Ok(Ending::Finished) => true,
            Ok(Ending::Closed) | Err(Refusal::Silent) => mode == Mode::Once && self.has_connected,
            // Its time was `SILENCE`. If the second half was quiet, all stored lines were read.
            Ok(Ending::TimedOut(quiet)) => mode == Mode::Once && *quiet > SILENCE / 2,
            Err(_) => false,
        }
    }

    /// None if the connection ended normally.
    fn refusal_in(&self, ending: Result<Ending, Refusal>) -> Option<Refusal> {
        match ending {
            Ok(_) => None,
            // eve 0.17 holds back its headers while it has nothing to send.
            Err(Refusal::Silent) if self.has_connected => None,
            Err(Refusal::Silent) => Some(Refusal::Temporary(
                "the server does not answer, as eve 0.17 does for an unknown session".into(),
            )),
            Err(refusal) => Some(refusal),
        }
    }

    fn may_retry(&self, refusal: &Refusal, failures: u32, mode: Mode) -> bool {
        let is_missing_child = !self.is_root() && !self.has_connected;
        match (refusal, mode) {
            (Refusal::Permanent(_), _) => false,
            (Refusal::NotReady(_), Mode::Once) => failures < NOT_READY_ATTEMPTS,
            (_, Mode::Once) => failures == 0,
            (_, Mode::Follow) => !is_missing_child || failures < SUBAGENT_ATTEMPTS,
        }
    }

    /// All streams share one server, so only the root reports trouble with it.
    fn report_trouble(&mut self, cause: String, streams: &Streams) {
        if self.is_root() && streams.is_following() && self.trouble.as_ref() != Some(&cause) {
            streams.inlet.notify(format!("eve: {cause}. Trying {} again.", self.address.name()));
            self.trouble = Some(cause);
        }
    }

    fn connect_and_read(&mut self, streams: &Arc<Streams>) -> Result<Ending, Refusal> {
        let limit = if streams.is_following() && self.has_connected { LEASE } else { SILENCE };
        let response = self.address.open(self.stored_lines, streams.is_following(), limit)?;
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let version = header("x-eve-stream-version");
        let is_ndjson = header("content-type").is_some_and(|kind| kind.contains("ndjson"));
        if version.is_none() && !is_ndjson {
            return Err(Refusal::Permanent("the answer is not an eve stream".into()));
        }
        if self.is_root() {
            let number = version.and_then(|version| version.parse().ok()).unwrap_or(0);
            *lock(&streams.version) = Some(number);
        }
        if self.trouble.take().is_some() {
            let name = self.address.name();
            streams
                .inlet
                .notify(format!("eve: connected to {name}, from line {}.", self.stored_lines));
        }
        let parent = self.parent.as_ref().map(|parent| (&*parent.session, &*parent.call));
        let greeting = Greeting { session: &self.address.session, version, parent }.line();
        self.deliver(greeting.as_bytes(), Position::Middle, streams);
        self.has_connected = true;
        let body = BufReader::with_capacity(1 << 16, response.into_body());
        self.read_lines(body, streams)
    }

    fn read_lines(
        &mut self,
        mut body: BufReader<impl Read>,
        streams: &Arc<Streams>,
    ) -> Result<Ending, Refusal> {
        let mut batch = Vec::new();
        let mut last_line_at = Instant::now();
        while !streams.is_stopped() {
            let start = batch.len();
            let read = body.by_ref().take(LONGEST_RECORD as u64).read_until(b'\n', &mut batch);
            // Half a line is dropped. The next connection brings it whole.
            match read {
                Ok(length) if length > 0 && batch.ends_with(b"\n") => last_line_at = Instant::now(),
                Ok(LONGEST_RECORD) => {
                    return Err(Refusal::Permanent("a line is longer than 256 MiB".into()));
                }
                Ok(_) => return Ok(Ending::Closed),
                Err(error) if error.kind() == std::io::ErrorKind::TimedOut => {
                    return Ok(Ending::TimedOut(last_line_at.elapsed()));
                }
                Err(error) => {
                    return Err(Refusal::Temporary(format!("the connection was lost: {error}")));
                }
            }
            let line = Line::of(&String::from_utf8_lossy(&batch[start..]));
            if line.stored {
                self.stored_lines += 1;
            }
            // The next read may block, so the batch is delivered unless a whole line is buffered.
            if line.last {
                self.deliver(&std::mem::take(&mut batch), Position::End, streams);
            } else if !body.buffer().contains(&b'\n') {
                self.deliver(&std::mem::take(&mut batch), Position::Middle, streams);
            }
            for child in line.children {
                streams.add_child(self, child);
            }
            if line.last {
                break;
            }
        }
        Ok(Ending::Finished)
    }

    fn deliver(&mut self, lines: &[u8], position: Position, streams: &Streams) {
        let name = self.address.name();
        let mut out = streams.inlet.sink(&name, now());
        self.decoder.feed(lines, Storage::Spool(Payload::Lines(self.number)), &mut out);
        // A subagent's end does not end the session.
        if position == Position::End && self.is_root() {
            self.decoder.end_stream(self.number, &mut out);
        }
        streams.inlet.hand_over(out, if streams.is_following() { Age::Live } else { Age::History });
        if self.is_root() {
            streams.root_lines.store(self.stored_lines, Ordering::Release);
        }
    }

    fn give_up(&self, cause: &str, streams: &Streams) {
        let notice = format!("eve: {cause}. Stopped at {}.", self.address.name());
        self.report_damage(cause, notice, streams);
    }

    fn report_damage(&self, cause: &str, notice: String, streams: &Streams) {
        let name = self.address.name();
        let mut out = streams.inlet.sink(&name, now());
        out.damaged(cause);
        out.notice(notice);
        streams.inlet.hand_over(out, Age::History);
    }

    fn is_root(&self) -> bool {
        self.parent.is_none()
    }
}

//! Attaches to a session on an eve server: reads its stream and its subagents', and resumes each
//! where it broke off.

mod address;
mod answer;

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use address::Refusal;
pub use address::{Address, TOKEN_VARIABLE, is_url};
pub use answer::{AnswerError, Answerer, Interaction};

use crate::agents::eve::read::{Child, Greeting, Line};
use crate::api::{Inlet, Origin, Sink, now};
use crate::storage::bodies::lock;
use crate::storage::recording::Payload;
use crate::transport::decoder::{Decoder, LONGEST_RECORD, Storage};
use crate::transport::files::OpenError;

/// eve ends a connection after a minute. One that lasts longer is renewed anyway, which also finds
/// a dead one.
const LEASE: Duration = Duration::from_secs(75);
/// eve 0.17 never answers for an unknown session, and never ends a response, so silence this long
/// has to do for both.
const SILENCE: Duration = Duration::from_secs(3);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A subagent's session may not exist yet when it is announced, or may be on another server for
/// good.
const SUBAGENT_ATTEMPTS: u32 = 6;
/// How often a command that reads once asks a session that is not ready.
const NOT_READY_ATTEMPTS: u32 = 5;
/// Each followed stream has a thread and a connection.
const MOST_FOLLOWED: usize = 128;
/// Stdin and pipes have the low numbers in a recording.
static NEXT_STREAM: AtomicU16 = AtomicU16::new(1 << 14);

/// Following ends when this is dropped.
pub struct Attachment {
    address: Address,
    family: Arc<Family>,
}

/// What a session's readers share.
struct Family {
    inlet: Inlet,
    follow: bool,
    stopped: AtomicBool,
    sessions: Mutex<BTreeSet<String>>,
    /// The subagents' streams that are not being read yet.
    queue: Mutex<Vec<Reading>>,
    /// The root stream's version, and how many of its stored lines the model has.
    version: AtomicU64,
    root_lines: AtomicU64,
}

/// One session's stream, over any number of connections.
struct Reading {
    address: Address,
    /// The session and the call that started this one.
    parent: Option<(String, String)>,
    decoder: Decoder,
    number: u16,
    /// How many stored lines have been read, which is where the next connection starts.
    lines: u64,
    greeted: bool,
    /// What the user was last told is wrong.
    trouble: Option<String>,
}

/// How a connection ended.
enum Ending {
    Finished,
    Closed,
    /// Its time ran out, this long after its last line.
    TimedOut(Duration),
}

impl Attachment {
    /// Follows the session on threads of its own. What goes wrong becomes a notice.
    pub fn start(address: Address, inlet: Inlet) -> Attachment {
        let family = Family::new(&address, inlet, true);
        family.spawn(Reading::new(address.clone(), None));
        Attachment { address, family }
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.family.stopped.store(true, Ordering::Relaxed);
    }
}

/// Reads a session as far as it has got. A subagent's stream that cannot be read is counted.
pub fn read_session(address: Address, inlet: &Inlet) -> Result<(), OpenError> {
    let (family, name) = (Family::new(&address, inlet.clone(), false), address.name());
    let read = Reading::new(address, None).run(&family);
    read.map_err(|cause| OpenError::Unreadable { name, source: io::Error::other(cause) })?;
    while let Some(mut child) = { lock(&family.queue).pop() } {
        child.run(&family).unwrap_or_else(|cause| child.give_up(&cause, &family));
    }
    Ok(())
}

impl Family {
    fn new(address: &Address, inlet: Inlet, follow: bool) -> Arc<Family> {
        let sessions = Mutex::new(BTreeSet::from([address.session.clone()]));
        Arc::new(Family {
            inlet,
            follow,
            stopped: AtomicBool::new(false),
            sessions,
            queue: Mutex::default(),
            version: AtomicU64::new(0),
            root_lines: AtomicU64::new(0),
        })
    }

    fn spawn(self: &Arc<Self>, mut reading: Reading) {
        // Each thread holds one reference.
        if Arc::strong_count(self) > MOST_FOLLOWED {
            return reading.give_up(&format!("{MOST_FOLLOWED} streams are followed already"), self);
        }
        let family = self.clone();
        std::thread::spawn(move || {
            reading.run(&family).unwrap_or_else(|cause| reading.give_up(&cause, &family))
        });
    }

    /// The child's address is made from its id alone. The path that the stream gives for it is
    /// never used.
    fn adopt(self: &Arc<Self>, parent: &Reading, child: Child) {
        let Some(address) = parent.address.sibling(&child.session) else {
            return parent.give_up(
                "a subagent's session id is not a plain name, so its stream is not read",
                self,
            );
        };
        if lock(&self.sessions).insert(child.session) {
            let reading = Reading::new(address, Some((parent.address.session.clone(), child.call)));
            if self.follow { self.spawn(reading) } else { lock(&self.queue).push(reading) }
        }
    }

    fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }
}

impl Reading {
    fn new(address: Address, parent: Option<(String, String)>) -> Reading {
        let (decoder, number) =
            (Decoder::new(Origin::default()), NEXT_STREAM.fetch_add(1, Ordering::Relaxed));
        Reading { address, parent, decoder, number, lines: 0, greeted: false, trouble: None }
    }

    /// Connects until the stream ends, or until trying again cannot help. The error names the
    /// cause.
    fn run(&mut self, family: &Arc<Family>) -> Result<(), String> {
        let mut fruitless = 0;
        while !family.is_stopped() {
            let (lines_before, began) = (self.lines, Instant::now());
            let ending = self.connect(family);
            let attempts =
                if matches!(ending, Err(Refusal::NotReady(_))) { NOT_READY_ATTEMPTS } else { 1 };
            let cause = match ending {
                Ok(Ending::Finished) => break,
                Ok(Ending::Closed) | Err(Refusal::Silent) if !family.follow && self.greeted => {
                    break;
                }
                Ok(Ending::TimedOut(quiet)) if !family.follow && quiet > SILENCE / 2 => break,
                Ok(_) => None,
                // eve 0.17 holds back its headers while it has nothing to send.
                Err(Refusal::Silent) if self.greeted => None,
                Err(Refusal::Silent) => Some(
                    "the server does not answer, as eve 0.17 does for an unknown session".into(),
                ),
                Err(Refusal::NotReady(cause) | Refusal::ForNow(cause)) => Some(cause),
                Err(Refusal::ForGood(cause)) => return Err(cause),
            };
            let was_sound =
                self.lines > lines_before || (cause.is_none() && began.elapsed() > SILENCE);
            fruitless = if was_sound { 0 } else { fruitless + 1 };
            if let Some(cause) = cause {
                let is_missing_child = self.parent.is_some() && !self.greeted;
                if (!family.follow && fruitless >= attempts)
                    || (is_missing_child && fruitless >= SUBAGENT_ATTEMPTS)
                {
                    return Err(cause);
                }
                // The server is the same for all, so only the root speaks of it.
                if self.parent.is_none() && family.follow && self.trouble.as_ref() != Some(&cause) {
                    family
                        .inlet
                        .notify(format!("eve: {cause}. Trying {} again.", self.address.name()));
                    self.trouble = Some(cause);
                }
            }
            std::thread::sleep((FIRST_PAUSE * ((1 << fruitless.min(8)) - 1)).min(LONGEST_PAUSE));
        }
        Ok(())
    }

    fn connect(&mut self, family: &Arc<Family>) -> Result<Ending, Refusal> {
        let limit = if family.follow && self.greeted { LEASE } else { SILENCE };
        let response = self.address.open(self.lines, family.follow, limit)?;
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let version = header("x-eve-stream-version");
        if version.is_none() && !header("content-type").is_some_and(|kind| kind.contains("ndjson"))
        {
            return Err(Refusal::ForGood("the answer is not an eve stream".into()));
        }
        if self.parent.is_none() {
            family.version.store(
                version.and_then(|version| version.parse().ok()).unwrap_or(0),
                Ordering::Relaxed,
            );
        }
        if self.trouble.take().is_some() {
            family.inlet.notify(format!(
                "eve: connected to {}, from line {}.",
                self.address.name(),
                self.lines
            ));
        }
        let parent = self.parent.as_ref().map(|(session, call)| (session.as_str(), call.as_str()));
        let greeting = Greeting { session: &self.address.session, version, parent }.line();
        self.deliver(greeting.as_bytes(), false, family);
        self.greeted = true;
        self.read_lines(
            BufReader::with_capacity(1 << 16, response.into_body().into_reader()),
            family,
        )
    }

    fn read_lines(
        &mut self,
        mut body: BufReader<impl Read>,
        family: &Arc<Family>,
    ) -> Result<Ending, Refusal> {
        let (mut batch, mut heard) = (Vec::new(), Instant::now());
        while !family.is_stopped() {
            let start = batch.len();
            let read = body.by_ref().take(LONGEST_RECORD as u64).read_until(b'\n', &mut batch);
            // Half a line is dropped. The next connection brings it whole.
            match read {
                Ok(length) if length > 0 && batch.ends_with(b"\n") => heard = Instant::now(),
                Ok(LONGEST_RECORD) => {
                    return Err(Refusal::ForGood("a line is longer than 256 MiB".into()));
                }
                Ok(_) => return Ok(Ending::Closed),
                Err(error) if is_timeout(&error) => return Ok(Ending::TimedOut(heard.elapsed())),
                Err(error) => {
                    return Err(Refusal::ForNow(format!("the connection was lost: {error}")));
                }
            }
            let line = Line::of(&String::from_utf8_lossy(&batch[start..]));
            self.lines += u64::from(line.stored);
            // Lines are delivered together only while the next one is here already, so none is held
            // over a read.
            if line.last || !body.buffer().contains(&b'\n') {
                self.deliver(&std::mem::take(&mut batch), line.last, family);
            }
            line.children.into_iter().for_each(|child| family.adopt(self, child));
            if line.last {
                break;
            }
        }
        Ok(Ending::Finished)
    }

    fn deliver(&mut self, lines: &[u8], last: bool, family: &Family) {
        let name = self.address.name();
        let mut out = Sink::new(&family.inlet, &name, now());
        self.decoder.feed(lines, Storage::Spool(Payload::Lines(self.number)), &mut out);
        if last && self.parent.is_none() {
            self.decoder.close(&mut out);
        }
        out.deliver(family.follow);
        if self.parent.is_none() {
            family.root_lines.store(self.lines, Ordering::Release);
        }
    }

    fn give_up(&self, cause: &str, family: &Family) {
        let name = self.address.name();
        let mut out = Sink::new(&family.inlet, &name, now());
        out.damaged(cause);
        out.notice(format!("eve: {cause}. Stopped at {name}."));
        out.deliver(false);
    }
}

fn is_timeout(error: &io::Error) -> bool {
    let inner = error.get_ref().and_then(|inner| inner.downcast_ref::<ureq::Error>());
    error.kind() == ErrorKind::TimedOut || matches!(inner, Some(ureq::Error::Timeout(_)))
}

pub struct EveConnector;

impl crate::api::route::Connector for EveConnector {}

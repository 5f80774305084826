//! A session file, or the stream of `pi --mode json`. They start with the same header and hold the
//! same messages, so one reader takes both.

mod conversation;
mod outcome;
mod stream;
mod timing;

use spanwatch_model::{Author, Channel, Counted, Dialect, Key, Observation, Role};

use self::conversation::Conversation;
pub use self::outcome::outcome_of_error;
use self::stream::Stream;
use super::installation::AGENT;
use crate::api::{Origin, Reader, RecordFormat, Sink};
use crate::formats::session_tree::{self, Transcript};
use crate::wire::json::{self, Object};

pub static SESSION: RecordFormat =
    RecordFormat { recognises: session_tree::recognises, reader: open, can_start_at: None };

static FILE: Dialect = Dialect {
    name: "pi session",
    channel: Channel::Transcript,
    counts: Counted::all(),
    expects: &[],
};
static STREAM: Dialect =
    Dialect { name: "pi stream", channel: Channel::Stream, counts: Counted::all(), expects: &[] };

const LATEST_VERSION: u64 = 3;

struct Session {
    conversation: Conversation,
    stream: Stream,
}

fn open(origin: &Origin) -> Box<dyn Reader> {
    // A file is called `<time>_<id>.jsonl`.
    let stem = origin.stem().unwrap_or_default();
    Box::new(Session::new(stem.split_once('_').map_or(stem, |(_, id)| id)))
}

impl Reader for Session {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let record: Object<'_> = json::read(json)?;
        if record.get("type").is("session") {
            // The streams of several runs can follow one another.
            *self = Session::new("");
            name_newer_version(&record, out);
        } else if !record.has("id") {
            self.conversation.transcript.dialect = &STREAM;
            self.stream.event(&record, &mut self.conversation, out);
            return Ok(());
        }
        self.entry(&record, json, out);
        Ok(())
    }
}

impl Session {
    fn new(id: &str) -> Session {
        let transcript = Transcript::new(AGENT, &FILE, Key::new(Role::Session, id));
        Session { conversation: Conversation::new(transcript), stream: Stream::default() }
    }

    fn entry(&mut self, entry: &Object<'_>, json: &str, out: &mut Sink<'_>) {
        let transcript = &mut self.conversation.transcript;
        transcript.dialect = &FILE;
        let Some(message) = transcript.entry(entry, json, out) else { return };
        let session = transcript.session;
        let at = message.at;
        let opened = self.conversation.message(message, out);

        // After `/tree`, a second prompt goes on from the same entry.
        if opened == Some(Author::Person)
            && let Some(at) = at
        {
            let point = session.as_role(Role::Record).and(entry.get("parentId").text().as_bytes());
            out.observe(session, Observation::Continues { point, at });
        }
    }
}

fn name_newer_version(header: &Object<'_>, out: &mut Sink<'_>) {
    let Some(version) = header.get("version").u64().filter(|&it| it > LATEST_VERSION) else {
        return;
    };
    let warning = format!(
        "pi session version {version} is newer than {LATEST_VERSION}, the last known, and is read \
         as far as possible"
    );
    out.notice(format!("{warning}."));
    out.pass_over(warning);
}

//! A session's chat file: a header, and then each message again whenever it changes.
//!
//! Its patches edit what the model is sent. They remove prompts and paid requests that did happen,
//! so they are not applied.

mod calls;
mod messages;
mod replies;
mod whole;

use spanwatch_model::{
    About, Channel, Counted, Dialect, Fact, Hint, Key, Kind, Observation, Rank, Ranked, Role, Time,
};

use self::replies::Replies;
pub use self::whole::open_whole_chat;
use super::home;
use super::nodes::session_key;
use crate::agents::gemini_cli::installation::AGENT;
use crate::api::{Origin, Reader, RecordFormat, Sink};
use crate::formats::run::{CallIds, Unseen};
use crate::formats::session_file;
use crate::wire::json::{self, Object, Raw};

pub static CHAT_FILE: RecordFormat = RecordFormat {
    recognises: is_header,
    reader: |origin| Box::new(ChatFile { origin: origin.clone(), chat: None }),
    can_start_at: Some(opens_turn),
};

static DIALECT: Dialect = Dialect {
    name: "Gemini CLI chat file",
    channel: Channel::Transcript,
    counts: Counted::all().difference(Counted::ERRORS),
    expects: &[],
};

struct ChatFile {
    origin: Origin,
    chat: Option<Chat>,
}

/// One conversation, as far as it has been read.
struct Chat {
    origin: Origin,
    id: String,
    session: Key,
    /// Set if the file is a subagent's.
    subagent: Option<Key>,
    /// Oldest first.
    turns: Vec<Key>,
    /// Whether the latest turn awaits the model's last reply.
    is_turn_open: bool,
    /// When the latest thing happened. A request is dated only by its end, and began after this.
    latest: Option<Time>,
    call_ids: CallIds,
    replies: Replies,
}

fn is_header(record: &Object<'_>) -> bool {
    record.has("sessionId") && record.has("projectHash")
}

fn opens_turn(json: &str) -> bool {
    json.contains(r#""type":"user""#) && messages::is_prompt(&Raw::of(json).object())
}

impl Reader for ChatFile {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let record: Object<'_> = json::read(json)?;
        if is_header(&record) {
            self.chat = Some(Chat::open(&record, &self.origin, out));
            return Ok(());
        }
        let chat = self.chat.get_or_insert_with(|| {
            let header = session_file::header(&self.origin).unwrap_or_default();
            let mut chat = Chat::open(&Raw::of(&header).object(), &self.origin, out);
            chat.call_ids = CallIds::new(Unseen::before(out.offset(), &self.origin));
            chat
        });
        if record.has("id") {
            chat.message(&record, out);
        } else if record.has("$set") {
            chat.set(&record.get("$set").object(), out);
        } else if let Some(id) = record.get("$rewindTo").str() {
            chat.rewind_to(&id, out);
        } else if !record.has("$patch") {
            out.unknown("record", record.0.first().map_or("", |(name, _)| name));
        }
        Ok(())
    }
}

impl Chat {
    fn open(header: &Object<'_>, origin: &Origin, out: &mut Sink<'_>) -> Chat {
        let id = header.get("sessionId").text().into_owned();
        let mut chat = Chat {
            origin: origin.clone(),
            session: session_key(&id),
            subagent: None,
            turns: Vec::new(),
            is_turn_open: false,
            latest: header.get("startTime").time(),
            call_ids: CallIds::default(),
            replies: Replies::default(),
            id,
        };
        let path = origin.path.as_deref();
        if header.get("kind").is("subagent")
            && let Some(parent) = path.and_then(home::parent_session)
        {
            chat.become_subagent_of(parent, out);
        } else {
            let cwd = Ranked::new(Rank::Own, path.and_then(|path| home::project_root(path, out)));
            out.about(chat.session, About { cwd, ..About::new(AGENT, &chat.id) });
        }
        chat
    }

    fn become_subagent_of(&mut self, parent: &str, out: &mut Sink<'_>) {
        // Its own subagents name it as their session.
        out.observe(session_key(parent), Observation::SameSession(self.session));
        self.session = session_key(parent);
        let id = Ranked::new(Rank::Fallback, Some(parent));
        out.about(self.session, About { id, ..About::new(AGENT, "") });

        let key = Key::new(Role::Agent, &self.id);
        self.subagent = Some(key);
        self.call_ids = CallIds::new(Unseen::Parent);
        let subagent = Fact::new(Kind::Subagent, &DIALECT, key).with_id(&self.id);
        out.fact(self.session, subagent.starting(self.latest));
    }

    /// Takes in changed members of the header.
    fn set(&mut self, members: &Object<'_>, out: &mut Sink<'_>) {
        // A subagent's summary is its report.
        if self.subagent.is_none()
            && let Some(summary) = members.get("summary").str()
        {
            let title = Ranked::new(Rank::Latest(out.offset()), Some(summary));
            out.about(self.session, About { title, ..About::default() });
        }
    }

    /// The user has taken back this prompt, and all after it.
    fn rewind_to(&mut self, message: &str, out: &mut Sink<'_>) {
        let key = self.key(Role::Turn, message);
        let Some(first) = self.turns.iter().position(|turn| *turn == key) else { return };
        for turn in self.turns.split_off(first) {
            out.mention(self.session, Fact::new(Kind::Turn, &DIALECT, turn).hint(Hint::Abandoned));
        }
    }

    /// Some ids are the same in every file.
    fn key(&self, role: Role, message: &str) -> Key {
        Key::new(role, &self.id).and(message)
    }

    fn parent(&self) -> Option<Key> {
        self.subagent.or(self.turns.last().copied())
    }
}

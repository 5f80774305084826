//! Parrot's chats. A line is `{"chat", "id", "at"}` with either `heard`, or `tool` and `args`.

use spanwatch_ingest::api::{Reader, RecordFormat, Sink, tools};
use spanwatch_ingest::wire::json::{self, Object};
use spanwatch_model::{About, Channel, Counted, Dialect, Fact, Field, Key, Kind, Role};

use super::NAME;

pub static CHAT: RecordFormat = RecordFormat {
    recognises: |line| line.has("chat") && line.has("id"),
    reader: |_| Box::<Chat>::default(),
    can_start_at: None,
};

static DIALECT: Dialect = Dialect {
    name: "Parrot chat",
    channel: Channel::Transcript,
    counts: Counted::TOOL_CALLS.union(Counted::CALL_IDS),
    expects: &[],
};

#[derive(Default)]
struct Chat {
    turn: Option<Key>,
}

impl Reader for Chat {
    fn record(&mut self, json: &str, out: &mut Sink<'_>) -> serde_json::Result<()> {
        let line: Object<'_> = json::read(json)?;
        let (chat, id) = (line.get("chat").text(), line.get("id").text());
        let session = Key::new(Role::Session, &*chat);
        out.about(session, About::new(NAME, &chat));

        let fact = if let Some(prompt) = out.json(Field::Prompt, line.get("heard")) {
            let turn = Key::new(Role::Turn, &*id);
            self.turn = Some(turn);
            Fact::new(Kind::Turn, &DIALECT, turn).with([prompt])
        } else if let Some(tool) = line.get("tool").str() {
            let input = line.get("args").json().map(|args| tools::input(args, out));
            out.tools().call(&DIALECT, &id, &tool).under(self.turn).with(input)
        } else {
            out.pass_over("a line of Parrot's with neither a prompt nor a call");
            return Ok(());
        };
        out.fact(session, fact.starting(line.get("at").time()));
        Ok(())
    }
}

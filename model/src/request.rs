//! What a model was sent, whatever its provider calls the pieces.

use crate::fact::{BodyStore, Content, Encoding, Field, Location};

/// An agent that saves a result in a file of its own gives the model about this much of it.
const START_OF_SAVED_RESULT: u64 = 2000;

/// Reads requests back. Each repeats the history, so none is parsed until someone looks at it.
pub trait RequestReader: BodyStore {
    /// A provider's request, or some of its members. Plain text is a system prompt.
    fn parse(&self, text: &str) -> Request;
    /// None if the record has no messages.
    fn in_record(&self, record: Location) -> Option<Request>;
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub basis: Basis,
    /// Each name with its value as JSON.
    pub parameters: Vec<(String, String)>,
    /// In the order in which a cache reads them: the tools, the system prompt, the messages.
    pub parts: Vec<Part>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Basis {
    /// The producer recorded it.
    #[default]
    Recorded,
    /// The record is cut or malformed, and was read as far as it goes.
    Cut,
    /// Put together from what came before it in the session.
    Rebuilt,
}

/// One tool's schema, or one block of a message.
#[derive(Clone, Debug)]
pub struct Part {
    pub kind: PartKind,
    /// The tool's, for a schema, call or result.
    pub tool: String,
    /// For a call or a result.
    pub call_id: String,
    pub content: Content,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartKind {
    Schema,
    System,
    /// Text of the user's that was added for them, such as a project's instructions.
    Instructions,
    /// Text of the agent's own that it adds to the conversation.
    Reminder,
    /// What a compaction kept.
    Summary,
    User,
    Thinking,
    Assistant,
    Call,
    Result,
}

/// Where a request stops repeating the one before it, which is where a cache stops matching.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Departure {
    ToolAdded(String),
    ToolRemoved(String),
    ToolChanged(String),
    ToolsReordered,
    /// Lines count from one.
    SystemPrompt {
        line: usize,
    },
    /// The messages count from one.
    Message {
        number: usize,
    },
    Parameter(String),
}

impl Request {
    pub fn of_kind(&self, kind: PartKind) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(move |part| part.kind == kind)
    }

    /// The index of the first part that is neither a schema nor the system prompt.
    pub fn first_message(&self) -> usize {
        let is_setup = |part: &&Part| matches!(part.kind, PartKind::Schema | PartKind::System);
        self.parts.iter().take_while(is_setup).count()
    }

    pub fn messages(&self) -> &[Part] {
        &self.parts[self.first_message()..]
    }

    /// How many of its first messages `before` began with too.
    pub fn shared_messages(&self, before: &Request) -> usize {
        let pairs = self.messages().iter().zip(before.messages());
        pairs.take_while(|(own, other)| own.is_same(other)).count()
    }

    /// None if it only adds to `before`.
    pub fn departure(&self, before: &Request, bodies: &dyn BodyStore) -> Option<Departure> {
        if let Some(departure) = self.departure_in_tools(before) {
            return Some(departure);
        }
        let (now, then) = (self.system_prompt(bodies), before.system_prompt(bodies));
        if now != then {
            let shared = now.lines().zip(then.lines()).take_while(|(own, other)| own == other);
            return Some(Departure::SystemPrompt { line: shared.count() + 1 });
        }
        let shared = self.shared_messages(before);
        if shared < before.messages().len() {
            return Some(Departure::Message { number: shared + 1 });
        }
        let mut both = self.parameters.iter().chain(&before.parameters);
        let is_shared = |own| self.parameters.contains(own) && before.parameters.contains(own);
        both.find(|own| !is_shared(*own)).map(|(name, _)| Departure::Parameter(name.clone()))
    }

    fn departure_in_tools(&self, before: &Request) -> Option<Departure> {
        let now: Vec<&Part> = self.of_kind(PartKind::Schema).collect();
        let then: Vec<&Part> = before.of_kind(PartKind::Schema).collect();
        for schema in &now {
            match then.iter().find(|old| old.tool == schema.tool) {
                None => return Some(Departure::ToolAdded(schema.tool.clone())),
                Some(old) if !old.is_same(schema) => {
                    return Some(Departure::ToolChanged(schema.tool.clone()));
                }
                Some(_) => {}
            }
        }
        if let Some(gone) = then.iter().find(|old| now.iter().all(|new| new.tool != old.tool)) {
            return Some(Departure::ToolRemoved(gone.tool.clone()));
        }
        let is_reordered = now.iter().zip(&then).any(|(new, old)| new.tool != old.tool);
        is_reordered.then_some(Departure::ToolsReordered)
    }

    fn system_prompt(&self, bodies: &dyn BodyStore) -> String {
        let setup = &self.parts[..self.first_message()];
        let blocks = setup.iter().filter(|part| part.kind == PartKind::System);
        let texts: Vec<String> =
            blocks.map(|part| bodies.text(&part.content).unwrap_or_default()).collect();
        texts.join("\n")
    }
}

impl Part {
    pub fn new(kind: PartKind, content: Content) -> Part {
        Part { kind, tool: String::new(), call_id: String::new(), content }
    }

    pub fn of_text(kind: PartKind, text: &str) -> Part {
        Part::new(kind, Content::inline(Field::Request, text))
    }

    pub fn is_same(&self, other: &Part) -> bool {
        self.kind == other.kind && self.content.hash() == other.content.hash()
    }

    /// Whether the text is a file of which the model was sent only the start.
    pub fn is_saved_apart(&self) -> bool {
        is_saved_apart(&self.content)
    }

    pub fn size(&self) -> u64 {
        size_as_sent(&self.content)
    }
}

/// In bytes. Zero where it is unknown.
pub(crate) fn size_as_sent(content: &Content) -> u64 {
    if is_saved_apart(content) {
        return START_OF_SAVED_RESULT;
    }
    content.size().map_or(0, |size| size.get().into())
}

fn is_saved_apart(content: &Content) -> bool {
    content.body().is_some_and(|body| body.encoding == Encoding::SideFile)
}

impl PartKind {
    pub fn name(self) -> &'static str {
        match self {
            PartKind::Schema => "tool",
            PartKind::System => "system",
            PartKind::Instructions => "instructions",
            PartKind::Reminder => "reminder",
            PartKind::Summary => "summary",
            PartKind::User => "user",
            PartKind::Thinking => "thinking",
            PartKind::Assistant => "assistant",
            PartKind::Call => "call",
            PartKind::Result => "result",
        }
    }
}

//! The one way by which text from a session gets into an export.

use std::cell::RefCell;
use std::collections::HashSet;

use spanwatch_model::tool_input::ToolInput;
use spanwatch_model::{BodyStore, Content, Field, Kind, NodeRef, Session, ToolClass, hash};

use super::homes::Homes;
use super::previews::{mask_label, mask_title};
use super::secrets;
use crate::text;

/// The fields whose text is exported.
pub(super) const CONTENT: [Field; 6] =
    [Field::Prompt, Field::Thinking, Field::Reply, Field::Input, Field::Output, Field::Error];

/// How much of what was said and done is let out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disclosure {
    /// Structure, figures, ids, and the names of tools, models and agents.
    NoContent,
    /// Without secrets, and with the home folder as `~`.
    Masked,
    Everything,
}

/// Reads the arguments of a call.
pub type ReadInput = fn(Option<ToolClass>, &str) -> ToolInput;

/// A field as a reader sees it: masked, and cleaned of control characters.
pub(super) struct Passage {
    /// Empty if it is withheld.
    pub text: String,
    pub is_whole: bool,
}

impl Passage {
    /// What to say about it if it is not whole.
    pub fn remark(&self) -> Option<&'static str> {
        if self.is_whole {
            None
        } else if self.text.is_empty() {
            Some("withheld")
        } else {
            Some("cut short by the agent")
        }
    }
}

pub(super) struct Texts<'a> {
    bodies: &'a dyn BodyStore,
    disclosure: Disclosure,
    homes: Homes,
    read_input: ReadInput,
    /// The hashes of the secrets so far. One that is written in several places counts once.
    masked: RefCell<HashSet<u64>>,
}

impl<'a> Texts<'a> {
    pub fn new(
        bodies: &'a dyn BodyStore,
        disclosure: Disclosure,
        homes: Homes,
        read_input: ReadInput,
    ) -> Texts<'a> {
        Texts { bodies, disclosure, homes, read_input, masked: RefCell::default() }
    }

    pub fn masked(&self) -> u64 {
        self.masked.borrow().len() as u64
    }

    pub fn has_content(&self) -> bool {
        self.disclosure != Disclosure::NoContent
    }

    /// A field's whole text. None if it has none, or none is let out.
    pub fn field(&self, node: NodeRef<'_>, field: Field) -> Option<String> {
        if !self.has_content() {
            return None;
        }
        let (_, pieces) = node.content(field)?;
        // The start alone could end in the middle of a secret, which no pattern would then find.
        let read = |piece: &Content| {
            self.bodies.text(piece).unwrap_or_else(|_| "[could not be read back]".into())
        };
        let texts: Vec<String> =
            pieces.iter().filter(|piece| !piece.is_withheld()).map(read).collect();
        if texts.is_empty() { None } else { Some(self.mask(&texts.join("\n"))) }
    }

    /// None if there is no text to let out, and none is known to be missing.
    pub fn passage(&self, node: NodeRef<'_>, field: Field) -> Option<Passage> {
        let is_whole = node.gap(field).is_none();
        let text = text::block(&self.field(node, field).unwrap_or_default());
        if !text.trim().is_empty() {
            Some(Passage { text, is_whole })
        } else if !is_whole && self.has_content() {
            Some(Passage { text: String::new(), is_whole })
        } else {
            None
        }
    }

    /// The words that a reader picked to stand for a field.
    pub fn preview(&self, node: NodeRef<'_>, field: Field) -> Option<String> {
        let preview = text::line(node.preview(field)?);
        match self.disclosure {
            Disclosure::Masked => self.line(Some(&mask_label(&preview, node, self.bodies))),
            _ => self.line(Some(&preview)),
        }
    }

    /// The title that a reader gave a session.
    pub fn title(&self, session: &Session) -> Option<String> {
        let title = session.about.title.get()?;
        match self.disclosure {
            Disclosure::Masked => self.line(Some(&mask_title(title, session, self.bodies))),
            _ => self.line(Some(title)),
        }
    }

    /// A call's arguments. They are masked before they are read, while each still has its name
    /// beside it.
    pub fn tool_input(&self, call: NodeRef<'_>) -> Option<ToolInput> {
        if call.kind() != Kind::Tool {
            return None;
        }
        Some((self.read_input)(call.class(), &self.field(call, Field::Input)?))
    }

    /// Content that is in memory, with its lines.
    pub fn block(&self, content: Option<&str>) -> Option<String> {
        if self.has_content() { Some(text::block(&self.mask(content?))) } else { None }
    }

    /// Short content, such as a folder.
    pub fn line(&self, content: Option<&str>) -> Option<String> {
        if self.has_content() { Some(self.identifier(content?)) } else { None }
    }

    /// An id, or the name of a tool, model or agent.
    pub fn identifier(&self, identifier: &str) -> String {
        text::line(&self.mask(identifier))
    }

    /// An application can put anything in the name of a span, so that counts as content.
    pub fn name(&self, node: NodeRef<'_>) -> String {
        let (name, fallback) = match node.kind() {
            Kind::Other if node.is_compaction() => (None, "compaction"),
            Kind::Turn => (self.line(Some(node.name())), "turn"),
            Kind::Other => (self.line(Some(node.name())), "span"),
            Kind::Tool => (Some(self.identifier(node.name())), "tool"),
            Kind::Request => (Some(self.identifier(node.name())), "llm"),
            Kind::Subagent => (Some(self.identifier(node.name())), "subagent"),
            Kind::Wait => (None, "blocked on user"),
            Kind::Execution => (None, "execution"),
            Kind::Prompt => (None, "prompt"),
        };
        name.filter(|name| !name.is_empty()).unwrap_or_else(|| fallback.to_owned())
    }

    fn mask(&self, content: &str) -> String {
        if self.disclosure == Disclosure::Everything {
            return content.to_owned();
        }
        let found = secrets::find(content);
        for secret in &found {
            self.masked.borrow_mut().insert(hash(content[secret.range.clone()].as_bytes()));
        }
        self.homes.shorten(secrets::replace(content, 0..content.len(), &found))
    }
}

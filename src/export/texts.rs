//! The one way by which text from a session gets into an export.

use std::cell::Cell;

use serde_json::Value;
use spanwatch_model::{BodyStore, Content, Field, Flags, Kind, NodeRef};
use spanwatch_ui::text;

use super::secrets;

/// How much of what was said and done is let out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disclosure {
    /// Structure, figures, ids, and the names of tools, models and agents.
    NoContent,
    Masked,
    Everything,
}

pub(super) struct Texts<'a> {
    bodies: &'a dyn BodyStore,
    disclosure: Disclosure,
    masked: Cell<u64>,
}

impl<'a> Texts<'a> {
    pub fn new(bodies: &'a dyn BodyStore, disclosure: Disclosure) -> Texts<'a> {
        Texts { bodies, disclosure, masked: Cell::new(0) }
    }

    pub fn masked(&self) -> u64 {
        self.masked.get()
    }

    /// A field's whole text. None if it has none, or none is let out.
    pub fn field(&self, node: NodeRef<'_>, field: Field) -> Option<String> {
        let (_, pieces) = node.content(field).filter(|_| self.disclosure != Disclosure::NoContent)?;
        // The start alone could end in the middle of a secret, which no pattern would then find.
        let read = |piece: &Content| self.bodies.text(piece).unwrap_or_else(|_| "[could not be read back]".into());
        let texts: Vec<String> = pieces.iter().filter(|piece| !piece.is_withheld()).map(read).collect();
        (!texts.is_empty()).then(|| self.mask(&texts.join("\n")))
    }

    /// Short content, such as a title or a folder.
    pub fn line(&self, content: Option<&str>) -> Option<String> {
        content.filter(|_| self.disclosure != Disclosure::NoContent).map(|content| self.identifier(content))
    }

    /// An id, or the name of a tool, model or agent.
    pub fn identifier(&self, identifier: &str) -> String {
        self.mask(&text::line(identifier))
    }

    /// An application can put anything in the name of a span, so that counts as content.
    pub fn name(&self, node: NodeRef<'_>) -> String {
        let (name, fallback) = match node.kind {
            _ if node.kind == Kind::Other && node.flags.contains(Flags::COMPACTION) => (None, "compaction"),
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
        // Escapes in JSON hide where a word begins, so its strings are looked at one by one.
        let structured = content.starts_with(['{', '[']).then(|| serde_json::from_str::<Value>(content).ok());
        if let Some(mut json) = structured.flatten() {
            self.mask_within(&mut json);
            return json.to_string();
        }
        // A colour code or a hidden character can do the same.
        let (masked, count) =
            secrets::mask(&text::without_controls(&content.replace("\r\n", "\n").replace('\r', "\n")));
        self.masked.update(|so_far| so_far + count as u64);
        masked
    }

    fn mask_within(&self, json: &mut Value) {
        match json {
            Value::String(content) => *content = self.mask(content),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_within(item)),
            Value::Object(members) => {
                for (name, mut value) in std::mem::take(members) {
                    let is_filled = value.as_str().is_some_and(|value| !value.is_empty()) || value.is_number();
                    if is_filled && secrets::is_secret_name(&name) {
                        value = secrets::MASK.into();
                        self.masked.update(|so_far| so_far + 1);
                    } else {
                        self.mask_within(&mut value);
                    }
                    members.insert(self.mask(&name), value);
                }
            }
            _ => {}
        }
    }
}

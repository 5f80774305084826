//! What the model is sent beside the conversation: the system prompt, tools and attachments.

use rustc_hash::FxHashMap;
use spanwatch_model::{Content, Field, Key};

use super::line::Line;
use crate::api::Sink;

/// Attachments that hold the user's own files, such as `CLAUDE.md`.
const INSTRUCTIONS: [&str; 2] = ["instructions", "nested_memory"];

/// A shape is the system prompt and the tools. It is written once, and requests name it by hash.
#[derive(Default)]
pub struct Shapes {
    by_hash: FxHashMap<String, Content>,
    in_use: String,
}

impl Shapes {
    pub fn add(&mut self, line: &Line<'_>, out: &mut Sink<'_>) {
        if let Some(shape) = out.json_headed(Field::Setup, line.shape, "") {
            self.by_hash.insert(line.shape_hash.text().into_owned(), shape);
        }
    }

    /// The shape of a request of the conversation, unless the one before had it too.
    pub fn changed_by(&mut self, request: &Line<'_>) -> Option<Content> {
        let hash = request.shape_hash.text();
        if hash == self.in_use {
            return None;
        }
        self.in_use = hash.into_owned();
        self.by_hash.get(&self.in_use).cloned()
    }
}

/// An attachment as the model read it. Older versions keep only what it was made from.
pub fn attachment(line: &Line<'_>, key: Key, out: &mut Sink<'_>) -> Vec<Content> {
    let attachment = &line.attachment;
    let is_instructions = INSTRUCTIONS.iter().any(|kind| attachment.kind.is(kind));
    let mut pieces = Vec::new();
    for block in line.rendered.items() {
        let text = block.get("content");
        pieces.extend(if is_instructions {
            out.json_headed(Field::Context, text, &file_names(line))
        } else {
            out.json_headed(Field::Reminder, text, &attachment.kind.text().replace('_', " "))
        });
    }
    if pieces.is_empty() && is_instructions {
        let text = attachment.content.get("content");
        pieces.extend(out.json_headed(Field::Context, text, &file_names(line)));
    }
    in_slots(pieces, key)
}

/// A message that the user did not type, such as a skill's text.
pub fn meta_message(line: &Line<'_>, key: Key, out: &mut Sink<'_>) -> Vec<Content> {
    in_slots(vec![out.text(Field::Reminder, &line.message.first_text())], key)
}

fn file_names(line: &Line<'_>) -> String {
    let files = line.attachment.files.items();
    let mut paths: Vec<_> = files.iter().map(|file| file.get("path").text()).collect();
    paths.extend(line.attachment.path.str());
    let names: Vec<&str> = paths.iter().filter_map(|path| path.rsplit('/').next()).collect();
    names.join(", ")
}

/// A turn has many of these, and each line's must add to the others.
fn in_slots(pieces: Vec<Content>, line: Key) -> Vec<Content> {
    let slots = (0..).map(|block| (line.bits() as u32).wrapping_add(block));
    pieces.into_iter().zip(slots).map(|(piece, slot)| piece.in_slot(slot)).collect()
}

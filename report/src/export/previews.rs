//! Masks the first words of a text, as `events` prints them.
//!
//! A preview can end in the middle of a secret, and a label has lost its line breaks, so the whole
//! text decides.

use serde_json::Value;
use spanwatch_model::{BodyStore, Content, Field, NodeRef};

use super::secrets;
use super::secrets::MASK;
use crate::text;

/// How much of the text around a preview is searched.
const CONTEXT: usize = 1024;

/// The text of a node's label, with its secrets masked as an export would.
pub fn mask_label(label: &str, node: NodeRef<'_>, bodies: &dyn BodyStore) -> String {
    let mut label = label.to_owned();
    // A wait is labelled with the call that it holds up.
    for quoted in [Some(node), node.call()].into_iter().flatten() {
        for field in Field::ALL {
            let Some((_, pieces)) = quoted.content(field) else { continue };
            let Some(piece) = pieces.iter().find(|piece| !piece.preview().trim().is_empty()) else {
                continue;
            };
            if may_quote(&label, piece.preview()) {
                label = mask_quotation(&label, piece, bodies);
            }
        }
    }
    // A label can also come from a name or a note.
    mask(&label)
}

/// A whole text, such as a name, with its secrets masked.
pub fn mask(whole: &str) -> String {
    secrets::replace(whole, 0..whole.len(), &secrets::find(whole))
}

/// A label may drop a folder or a rule from a preview, but keeps its last word.
fn may_quote(label: &str, preview: &str) -> bool {
    let shown = text::line(preview);
    let last_word = shown.split(|c: char| !c.is_alphanumeric()).rfind(|word| !word.is_empty());
    last_word.is_some_and(|word| label.contains(word))
}

fn mask_quotation(label: &str, piece: &Content, bodies: &dyn BodyStore) -> String {
    let preview = piece.preview();
    let shown = text::line(preview);
    let Some((whole, at)) = locate(piece, bodies) else {
        // Nothing tells whether the last word is the start of a secret.
        let masked = text::line(&mask(preview));
        let whole_words = masked.rsplit_once(' ').map_or("", |(start, _)| start);
        return label.replace(&shown, &format!("{whole_words} …"));
    };
    let from = whole.floor_char_boundary(at.saturating_sub(CONTEXT));
    let context = &whole[from..whole.floor_char_boundary(at + CONTEXT)];
    let part = at - from..at - from + preview.len();
    let found = secrets::find(context);
    if label.contains(&shown) {
        return label.replace(&shown, &text::line(&secrets::replace(context, part, &found)));
    }
    let mut label = label.to_owned();
    for secret in found {
        let visible = secret.range.start.max(part.start)..secret.range.end.min(part.end);
        let visible = text::line(context.get(visible).unwrap_or_default());
        if !visible.is_empty() {
            label = label.replace(&visible, MASK);
        }
    }
    label
}

/// The text that a preview was cut from, and its offset there.
fn locate(piece: &Content, bodies: &dyn BodyStore) -> Option<(String, usize)> {
    let preview = piece.preview();
    let whole = bodies.text(piece).ok()?;
    if let Some(at) = whole.find(preview) {
        return Some((whole, at));
    }
    // A call's preview is one of its arguments, without JSON's escapes. A reader may also have put
    // it together.
    let argument =
        serde_json::from_str(&whole).ok().and_then(|input| argument_with(&input, preview));
    let source = argument.unwrap_or_else(|| preview.to_owned());
    let at = source.find(preview)?;
    Some((source, at))
}

fn argument_with(input: &Value, preview: &str) -> Option<String> {
    match input {
        Value::String(argument) if argument.contains(preview) => Some(argument.clone()),
        Value::Object(members) => {
            members.values().find_map(|member| argument_with(member, preview))
        }
        Value::Array(items) => {
            let command = items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ");
            if command.contains(preview) {
                return Some(command);
            }
            items.iter().find_map(|item| argument_with(item, preview))
        }
        _ => None,
    }
}

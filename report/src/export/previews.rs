//! Masks the first words of a text, as a label or a title has them.
//!
//! A preview can end in the middle of a secret, and a label has lost its line breaks, so the whole
//! text decides.

use std::ops::Range;

use serde_json::Value;
use spanwatch_model::{BodyStore, Content, Field, NodeRef, Session};

use super::secrets;
use super::secrets::MASK;
use crate::text;

/// How much of the text around a preview is searched.
const CONTEXT: usize = 1024;
/// Commands can come before the prompt that gives a session its title.
const TITLED_TURNS: usize = 50;

/// The text of a node's label, with its secrets masked as an export would.
pub fn mask_label(label: &str, node: NodeRef<'_>, bodies: &dyn BodyStore) -> String {
    let mut label = label.to_owned();
    // A wait is labelled with the call that it holds up.
    for quoted in [Some(node), node.call()].into_iter().flatten() {
        for field in Field::ALL {
            if let Some(piece) = quoted.previewed(field)
                && may_quote(&label, piece.preview())
            {
                label = mask_quotation(&label, piece, bodies);
            }
        }
    }
    // A label can also come from a name or a note.
    mask(&label)
}

/// A title is often the start of a prompt, which spanwatch or the agent has cut anywhere. It is
/// kept for as long as it agrees with the masked prompt.
pub fn mask_title(title: &str, session: &Session, bodies: &dyn BodyStore) -> String {
    let title = text::line(title);
    let start = title.trim_end_matches(['…', '.']);
    let roots = session.turns.iter().take(TITLED_TURNS).map(|turn| turn.root());
    for prompt in roots.filter_map(|root| root.get().previewed(Field::Prompt)) {
        let opening = text::line(prompt.preview());
        if !opening.starts_with(start) && !start.starts_with(&opening) {
            continue;
        }
        let Ok(whole) = bodies.text(prompt) else { return without_last_word(&mask(&title)) };
        let masked_prompt = text::line(&mask(&whole));
        let mut kept = mask(start);
        if text::line(&whole).contains(start) && !masked_prompt.contains(&kept) {
            while !masked_prompt.contains(&kept) {
                kept.pop();
            }
            return kept + MASK;
        }
    }
    mask(&title)
}

/// A whole text, such as a name, with its secrets masked.
pub fn mask(whole: &str) -> String {
    secrets::replace(whole, 0..whole.len(), &secrets::find(whole))
}

/// A label may drop a folder or a rule from a preview, but keeps its last word.
fn may_quote(label: &str, preview: &str) -> bool {
    last_word(&text::line(preview)).is_some_and(|word| label.contains(word))
}

fn last_word(line: &str) -> Option<&str> {
    line.split(|c: char| !c.is_alphanumeric()).rfind(|word| !word.is_empty())
}

/// For a text that was cut, when nothing tells whether its last word is the start of a secret.
fn without_last_word(line: &str) -> String {
    let whole_words = line.rsplit_once(' ').map_or("", |(start, _)| start);
    format!("{whole_words} …")
}

fn mask_quotation(label: &str, piece: &Content, bodies: &dyn BodyStore) -> String {
    let preview = piece.preview();
    let Some((whole, at)) = locate(piece, bodies) else {
        let label = mask_part(label, preview, 0..preview.len());
        let ends_with_cut =
            piece.is_preview_cut() && last_word(&label) == last_word(&text::line(preview));
        return if ends_with_cut { without_last_word(&label) } else { label };
    };
    let from = whole.floor_char_boundary(at.saturating_sub(CONTEXT));
    let context = &whole[from..whole.floor_char_boundary(at + CONTEXT)];
    mask_part(label, context, at - from..at - from + preview.len())
}

/// Masks in a label the secrets of `context`, as far as they lie in the `part` that it quotes.
fn mask_part(label: &str, context: &str, part: Range<usize>) -> String {
    let shown = text::line(&context[part.clone()]);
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

/// The text that a preview was cut from, and its offset there. None if it cannot be read, or a
/// reader put the preview together.
fn locate(piece: &Content, bodies: &dyn BodyStore) -> Option<(String, usize)> {
    let preview = piece.preview();
    let whole = bodies.text(piece).ok()?;
    if let Some(at) = whole.find(preview) {
        return Some((whole, at));
    }
    // A call's preview is one of its arguments, without JSON's escapes.
    let source = argument_with(&serde_json::from_str(&whole).ok()?, preview)?;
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

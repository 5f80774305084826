//! Messages and arguments that are still arriving.

use rustc_hash::FxHashMap;
use spanwatch_model::{Field, Key, Kind};

use crate::api::{Sink, tools};
use crate::formats::run::{Growing, Progress, Run};

#[derive(Default)]
pub struct Texts {
    open: FxHashMap<Key, Text>,
    /// What the latest `_CHUNK` event belongs to. No chunk says that it is the last.
    chunked: Option<Key>,
}

struct Text {
    field: Field,
    growing: Growing,
}

impl Texts {
    pub fn any_open(&self, field: Field) -> Option<Key> {
        self.open.iter().find(|(_, text)| text.field == field).map(|(key, _)| *key)
    }

    pub fn push(&mut self, key: Key, field: Field, delta: &str, run: &Run, out: &mut Sink<'_>) {
        let text = self.open.entry(key).or_insert(Text { field, growing: Growing::default() });
        if text.growing.push(delta) {
            text.show(key, Progress::Partial, run, out);
        }
    }

    pub fn end(&mut self, key: Key, run: &Run, out: &mut Sink<'_>) {
        if let Some(text) = self.open.remove(&key) {
            text.show(key, Progress::Whole, run, out);
        }
    }

    /// A chunk of one text ends the text that came in chunks before it.
    pub fn chunk_of(&mut self, key: Key, run: &Run, out: &mut Sink<'_>) {
        if self.chunked != Some(key) {
            self.end_chunks(run, out);
            self.chunked = Some(key);
        }
    }

    pub fn end_chunks(&mut self, run: &Run, out: &mut Sink<'_>) {
        if let Some(key) = self.chunked.take() {
            self.end(key, run, out);
        }
    }

    /// What a run leaves open was cut off, and stays open in the tree.
    pub fn cut_off(&mut self, run: &Run, out: &mut Sink<'_>) {
        for (key, text) in self.open.drain() {
            text.show(key, Progress::Partial, run, out);
        }
    }
}

impl Text {
    fn show(&self, key: Key, progress: Progress, run: &Run, out: &mut Sink<'_>) {
        let text = self.growing.text();
        if text.is_empty() {
            return;
        }
        let (owner, content) = match self.field {
            Field::Input => (run.fact(Kind::Tool, key), tools::input(text, out)),
            Field::Prompt => {
                let Some(turn) = run.turn else { return };
                (run.fact(Kind::Turn, turn), out.text(Field::Prompt, text))
            }
            field => return run.say(key, Some(out.text(field, text)), progress, out),
        };
        out.mention(run.session, owner.with([content.at(Some(run.now))]));
    }
}

//! The chat file of older versions: one JSON document, which is written anew at each change.

use rustc_hash::FxHashSet;
use spanwatch_model::hash;

use super::{Chat, is_header};
use crate::api::{Change, Document, Origin, Sink};
use crate::transport::files::read_document;
use crate::transport::lines::trim;
use crate::wire::json::{self, Object, Raw};

struct WholeChat {
    origin: Origin,
    chat: Option<Chat>,
    /// The hashes of the messages that have been read as they are now.
    read: FxHashSet<u64>,
}

pub fn open_whole_chat(origin: &Origin, head: &[u8]) -> Option<Box<dyn Document>> {
    let head = json::text(trim(head));
    let (before_messages, _) = head.split_once("\"messages\"")?;
    // In a file of lines, the header is closed before any message.
    let header = format!("{}}}", before_messages.trim_end().strip_suffix(',')?);
    if origin.path.is_none() || !is_header(&Raw::of(&header).object()) {
        return None;
    }
    Some(Box::new(WholeChat { origin: origin.clone(), chat: None, read: FxHashSet::default() }))
}

impl Document for WholeChat {
    fn read(&mut self, _change: Change, out: &mut Sink<'_>) {
        let Some(Ok(text)) = self.origin.path.as_deref().map(read_document) else { return };
        let text = json::repair_surrogates(&text).unwrap_or(text);
        let Ok(document) = json::read::<Object<'_>>(text.trim_start_matches('\u{feff}')) else {
            // It can be caught half written. The write that completes it is another change.
            if self.chat.is_none() {
                out.damaged("a chat file is not valid JSON");
            }
            return;
        };
        let chat = self.chat.get_or_insert_with(|| Chat::open(&document, &self.origin, out));
        chat.set(&document, out);
        for message in document.get("messages").items() {
            let Some(json) = message.json() else { continue };
            if self.read.insert(hash(json.as_bytes())) {
                out.with_record(json, |out| chat.message(&message.object(), out));
            }
        }
    }

    fn can_be_closed(&self) -> bool {
        true
    }
}

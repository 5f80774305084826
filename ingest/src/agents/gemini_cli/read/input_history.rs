//! `logs.json`, the history of what was typed in a project. The chats have all of it, and it looks
//! enough like a transcript to be misread as one.

use crate::api::{Change, Document, Origin, Sink};
use crate::wire::json;

struct InputHistory;

pub fn open_input_history(origin: &Origin, head: &[u8]) -> Option<Box<dyn Document>> {
    if !origin.path.as_ref()?.ends_with("logs.json") {
        return None;
    }
    let head = json::text(head);
    if !head.starts_with('[') || !head.contains("\"sessionId\"") || !head.contains("\"messageId\"")
    {
        return None;
    }
    Some(Box::new(InputHistory))
}

impl Document for InputHistory {
    fn read(&mut self, _change: Change, out: &mut Sink<'_>) {
        out.pass_over("Gemini CLI's history of typed input, which its chats repeat");
    }

    fn can_be_closed(&self) -> bool {
        true
    }
}

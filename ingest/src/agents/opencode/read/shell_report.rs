//! The message by which version 2 tells the model that a command in the background has ended.

use spanwatch_model::{Author, Content, Effect, Field, Time};

use super::conversation::Conversation;
use crate::api::{Sink, tools};
use crate::wire::json::Object;

pub struct ShellReport {
    shell: String,
    text: Content,
}

impl ShellReport {
    /// None for any other message that OpenCode writes itself.
    pub fn of(message: &Object<'_>, out: &mut Sink<'_>) -> Option<ShellReport> {
        let metadata = message.get("metadata").object();
        let shell = metadata.get("shellID").str().filter(|_| metadata.get("source").is("shell"))?;
        let headline =
            tools::background_end(metadata.get("exit").i64(), &message.get("description").text());
        let text = out.text_headed(Field::Prompt, &message.get("text").text(), &headline);
        Some(ShellReport { shell: shell.into(), text })
    }

    pub fn deliver(
        self,
        message: &str,
        at: Option<Time>,
        conversation: &mut Conversation,
        out: &mut Sink<'_>,
    ) {
        let prompt = conversation.prompt(message, Author::Agent).starting(at).with([self.text]);
        out.fact(conversation.session, prompt.causing(Some(Effect::EndsShell { id: self.shell })));
    }
}

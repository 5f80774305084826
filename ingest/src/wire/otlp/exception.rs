//! The `exception.*` attributes of a span's event or a log record.

use std::borrow::Cow;

use super::proto::{KeyValue, Span};
use super::value::Attributes;

/// Each part is empty if it was left out.
pub struct Exception<'a> {
    pub class: Cow<'a, str>,
    pub message: Cow<'a, str>,
    pub traceback: Cow<'a, str>,
}

impl<'a> Exception<'a> {
    pub fn of(attributes: &'a [KeyValue]) -> Option<Exception<'a>> {
        let exception = Exception {
            class: attributes.text("exception.type"),
            message: attributes.text("exception.message"),
            traceback: attributes.text("exception.stacktrace"),
        };
        let parts = [&exception.class, &exception.message, &exception.traceback];
        if parts.iter().all(|part| part.is_empty()) { None } else { Some(exception) }
    }

    /// `KeyError: 'total'`, and after a blank line the traceback. A message alone can say nothing.
    pub fn text(&self) -> String {
        let Exception { class, message, traceback } = self;
        let short_class = class.rsplit('.').next().unwrap_or_default();
        // LangSmith raises a plain exception of its own, whose message is the real one's text.
        let names_itself = message.starts_with(short_class) || class == "Exception";
        let summary = if message.is_empty() {
            class.to_string()
        } else if names_itself {
            message.to_string()
        } else {
            format!("{class}: {message}")
        };
        let traceback = traceback.trim_end();
        if traceback.is_empty() || traceback == format!("{class}: {message}").trim_end() {
            return summary;
        }
        format!("{summary}\n\n{traceback}").trim_start().to_owned()
    }
}

impl Span {
    /// Its exception as [`Exception::text`] writes it, or else its status's message.
    pub fn error(&self) -> Option<String> {
        if let Some(exception) = self.exception() {
            return Some(exception.text());
        }
        Some(self.status_message().into_owned()).filter(|message| !message.is_empty())
    }

    /// The last one that was recorded on it. Some leave its message to the status.
    pub fn exception(&self) -> Option<Exception<'_>> {
        let mut exception = Exception::of(self.event("exception")?)?;
        if exception.message.is_empty() {
            exception.message = self.status_message();
        }
        Some(exception)
    }
}

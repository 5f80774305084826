//! Who wrote a prompt. Codex's app and editor extension put their own text around what a person
//! typed, and also send prompts that no person typed.

use std::borrow::Cow;

use spanwatch_model::Author;

/// How the context starts that is put before a request.
const CONTEXTS: [&str; 11] = [
    "# Files mentioned by the user:",
    "# Files pasted by the user:",
    "# Applications mentioned by the user:",
    "# Context from my IDE setup:",
    "# In app browser:",
    "<in-app-browser-context",
    "# Selected text:",
    "# Diff comments:",
    "# Browser comments:",
    "# Review findings:",
    "# Response annotations:",
];
const REQUESTS: [&str; 2] = ["## My request for Codex:", "## My request:"];

/// Text from the inside of a wrapper.
pub struct Unwrapped<'a> {
    pub text: Cow<'a, str>,
    pub author: Author,
}

/// None for a prompt with no wrapper, which stays as it is.
pub fn unwrap(prompt: &str) -> Option<Unwrapped<'_>> {
    let prompt = prompt.trim();
    if let Some(request) = request_in(prompt) {
        return Some(Unwrapped { text: request.into(), author: Author::Person });
    }
    // One thread gives another a task, or an automation wakes a thread.
    let text = match enclosed(prompt, "codex_delegation") {
        Some(envelope) => unescape(element(envelope, "input")?).into(),
        None => element(enclosed(prompt, "heartbeat")?, "instructions")?.into(),
    };
    Some(Unwrapped { text, author: Author::Agent })
}

/// What is between the tags, if the whole text is one such element.
pub fn enclosed<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let inside = text.trim().strip_prefix('<')?.strip_prefix(tag)?.strip_prefix('>')?;
    inside.strip_suffix('>')?.strip_suffix(tag)?.strip_suffix("</")
}

fn request_in(prompt: &str) -> Option<&str> {
    if !CONTEXTS.iter().chain(&REQUESTS).any(|start| prompt.starts_with(start)) {
        return None;
    }
    let (_, request) = REQUESTS.iter().find_map(|heading| prompt.split_once(heading))?;
    Some(request.trim()).filter(|request| !request.is_empty())
}

fn element<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    Some(rest.rsplit_once(&format!("</{tag}>"))?.0.trim())
}

fn unescape(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

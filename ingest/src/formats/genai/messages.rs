//! One reader for model messages in every shape that reaches telemetry: the semantic conventions'
//! own, and the raw requests and responses of OpenAI, Anthropic, Gemini, Bedrock, LangChain and the
//! AI SDK.

use std::collections::VecDeque;

use serde_json::Value;

use super::parts::{self, Part};
use super::values::{from_python, items, member, parsed, string};

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub speaker: Speaker,
    pub parts: Vec<Part>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Speaker {
    System,
    User,
    Assistant,
    Tool,
}

/// A message's text.
#[derive(Debug, PartialEq, Eq)]
pub enum Words {
    Shown(String),
    Withheld,
}

/// The members in which a request, a response or a framework's state keeps its messages.
const LISTS: [&str; 10] = [
    "messages",
    "replies",
    "contents",
    "choices",
    "generations",
    "candidates",
    "output",
    "input",
    "prompt",
    "message",
];
const SYSTEM: [&str; 5] = [
    "system",
    "instructions",
    "system_instruction",
    "systemInstruction",
    "config/system_instruction",
];

/// The messages in a value. A value of no known shape is one message of `speaker`'s, as text.
pub fn read(value: &Value, speaker: Speaker) -> Vec<Message> {
    let messages = recognised(value, speaker);
    let is_blank = value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    if messages.is_empty() && !is_blank {
        vec![Message { speaker, parts: vec![parts::as_text(value)] }]
    } else {
        messages
    }
}

/// Like [`read`], but empty for a value of no known shape.
pub fn recognised(value: &Value, speaker: Speaker) -> Vec<Message> {
    let mut messages = Vec::new();
    collect(value, speaker, &mut messages);
    repair_call_ids(&mut messages);
    messages
}

/// That of a provider's request, where it is apart from the messages.
pub fn system_prompt(request: &Value) -> Option<Message> {
    Some(Message { speaker: Speaker::System, parts: parts::read(member(request, &SYSTEM)?) })
}

/// Whether this member of a provider's request has its messages or its system prompt.
pub fn holds_messages(name: &str) -> bool {
    LISTS.contains(&name) || SYSTEM.contains(&name)
}

impl Message {
    /// Its text parts as one. None if it has none.
    pub fn words(&self) -> Option<Words> {
        let mut has_text = false;
        let mut shown: Vec<&str> = Vec::new();
        for part in &self.parts {
            if let Part::Text(text) = part {
                has_text = true;
                shown.extend(text.as_deref());
            }
        }
        if !has_text {
            None
        } else if shown.is_empty() {
            Some(Words::Withheld)
        } else {
            Some(Words::Shown(shown.join("\n")))
        }
    }

    pub fn shown_text(&self) -> Option<String> {
        self.words()?.shown()
    }

    pub fn has_calls(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Call { .. }))
    }
}

impl Words {
    pub fn shown(self) -> Option<String> {
        match self {
            Words::Shown(text) => Some(text),
            Words::Withheld => None,
        }
    }
}

/// In the Responses API a call has its own id, and another as an item of a list. OpenLLMetry gives
/// a history's calls the item's id and their results the call's, so those are paired by their order.
fn repair_call_ids(messages: &mut [Message]) {
    let mut unanswered: VecDeque<&mut String> = VecDeque::new();
    for part in messages.iter_mut().flat_map(|message| &mut message.parts) {
        match part {
            Part::Call { id, .. } if id.starts_with("fc_") => unanswered.push_back(id),
            Part::Result { id, .. } if id.starts_with("call_") => {
                if let Some(call) = unanswered.pop_front() {
                    call.clone_from(id);
                }
            }
            // Some servers' own ids begin with `fc_`, and then so do the results'.
            Part::Call { .. } | Part::Result { .. } => unanswered.clear(),
            _ => {}
        }
    }
}

fn collect(value: &Value, speaker: Speaker, messages: &mut Vec<Message>) {
    match value {
        Value::String(_) => messages.push(Message { speaker, parts: parts::read(value) }),
        Value::Array(list) => match &list[..] {
            [Value::String(role), content] if let Some(speaker) = speaker_named(role) => {
                messages.push(Message { speaker, parts: parts::read(content) });
            }
            _ => {
                for item in list {
                    collect(item, speaker, messages);
                }
            }
        },
        Value::Object(_) => collect_object(value, speaker, messages),
        _ => {}
    }
}

fn collect_object(object: &Value, speaker: Speaker, messages: &mut Vec<Message>) {
    let role =
        string(object, &["role"]).or(string(object, &["type"]).filter(|kind| !kind.contains('-')));
    let named = role.and_then(speaker_named).or_else(|| langchain_class(object));
    // LangChain puts the message itself one level down.
    let body = match member(object, &["kwargs", "data"]) {
        Some(inner) if inner.is_object() && named.is_some() => inner,
        _ => object,
    };
    let has_content = member(body, &["parts", "content", "tool_calls"]).is_some();
    if named.is_none()
        && let Some(content) = body.get("content")
        && content.get("parts").is_some()
    {
        collect(content, speaker, messages);
    } else if named.is_some() || (has_content && member(object, &LISTS).is_none()) {
        messages.push(message(body, named.unwrap_or(speaker)));
    } else if let Some(part) = parts::by_type(object) {
        // The Responses API lists calls and results beside the messages.
        let speaker = match part {
            Part::Result { .. } => Speaker::Tool,
            Part::Call { .. } | Part::Thinking(_) => Speaker::Assistant,
            _ => speaker,
        };
        messages.push(Message { speaker, parts: vec![part] });
    } else if let Some(list) = member(object, &LISTS).or_else(|| member(object, &["text"])) {
        // A response repeats its request's instructions.
        if speaker != Speaker::Assistant {
            messages.extend(system_prompt(object));
        }
        collect(list, speaker, messages);
    }
}

fn speaker_named(role: &str) -> Option<Speaker> {
    let role = role.to_ascii_lowercase();
    let role = role
        .trim_start_matches("messagerole.")
        .trim_end_matches("chunk")
        .trim_end_matches("message");
    match role {
        "system" | "developer" => Some(Speaker::System),
        "user" | "human" => Some(Speaker::User),
        "assistant" | "ai" | "model" | "tool-call" => Some(Speaker::Assistant),
        "tool" | "tool-response" => Some(Speaker::Tool),
        _ => None,
    }
}

/// A serialised LangChain object names its class last in its `id`.
fn langchain_class(object: &Value) -> Option<Speaker> {
    speaker_named(items(object.get("id")).last()?.as_str()?)
}

fn message(body: &Value, speaker: Speaker) -> Message {
    let content = member(body, &["parts", "content", "contents", "blocks"]);
    let mut found = content.map(parts::read).unwrap_or_default();
    let has_results = found.iter().any(|part| !matches!(part, Part::Text(_)));
    if speaker == Speaker::Tool && !has_results {
        // The message is itself the result, and a list of text blocks is its text.
        let as_text = match content {
            Some(Value::Array(_)) => {
                Message { speaker, parts: found }.shown_text().map(Value::String)
            }
            _ => None,
        };
        return Message { speaker, parts: vec![parts::result(body, as_text.as_ref().or(content))] };
    }
    // One instrumentation prints a reply that has only calls as Python sees it.
    if let [Part::Text(Some(repr))] = &found[..]
        && speaker == Speaker::Assistant
        && repr.starts_with("{'")
        && let Some(inner) = from_python(repr).filter(|inner| inner.get("tool_calls").is_some())
    {
        return message(&inner, speaker);
    }
    let thinking = string(body, &["reasoning_content", "additional_kwargs/reasoning_content"]);
    found.extend(thinking.map(|thinking| Part::Thinking(thinking.to_owned())));
    let listed = member(body, &["tool_calls", "toolCalls", "additional_kwargs/tool_calls"])
        .cloned()
        .map(parsed);
    if !found.iter().any(|part| matches!(part, Part::Call { .. })) {
        found.extend(
            items(listed.as_ref()).iter().chain(member(body, &["function_call"])).map(parts::call),
        );
    }
    if found.is_empty() && content.is_none() && speaker != Speaker::Assistant {
        found.push(Part::Text(None));
    }
    Message { speaker, parts: found }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The same exchange in each provider's words: a question, a call and its result.
    #[test]
    fn every_shape_gives_the_same_parts() {
        let arguments = json!({"path": "a"});
        let shapes = [
            json!({"system": [], "messages": [
                {"role": "user", "content": "hi"},
                {"role": "assistant", "content": [
                    {"type": "tool_use", "id": "1", "name": "read", "input": arguments}]},
                {"role": "user", "content": [
                    {"type": "tool_result", "tool_use_id": "1", "content": "ok"}]}]}),
            json!({"input": [
                {"role": "user", "content": [{"type": "input_text", "text": "hi"}]},
                {"type": "function_call", "id": "fc", "call_id": "1", "name": "read",
                    "arguments": "{\"path\": \"a\"}"},
                {"type": "function_call_output", "call_id": "1", "output": "ok"}]}),
            json!({"contents": [
                {"role": "user", "parts": [{"text": "hi"}]},
                {"role": "model", "parts": [
                    {"functionCall": {"id": "1", "name": "read", "args": arguments}}]},
                {"role": "user", "parts": [{"functionResponse": {"id": "1", "response": "ok"}}]}]}),
            json!([
                {"role": "user", "content": "[{\"text\": \"hi\"}]"},
                {"role": "assistant", "content": [
                    {"toolUse": {"toolUseId": "1", "name": "read", "input": arguments}}]},
                {"role": "tool", "content": [
                    {"toolResult": {"toolUseId": "1", "content": "ok"}}]}]),
            json!({"messages": [
                ["human", "hi"],
                {"type": "ai", "data": {"content": "", "tool_calls": [
                    {"id": "1", "name": "read", "args": arguments}]}},
                {"id": ["langchain", "ToolMessage"],
                    "kwargs": {"content": "ok", "tool_call_id": "1"}}]}),
        ];
        let expected = [
            Part::Text(Some("hi".into())),
            Part::Call { id: "1".into(), name: "read".into(), arguments: Some(arguments.clone()) },
            Part::Result {
                id: "1".into(),
                name: String::new(),
                value: Some(json!("ok")),
                failed: false,
            },
        ];
        for shape in shapes {
            let parts: Vec<Part> =
                read(&shape, Speaker::User).into_iter().flat_map(|message| message.parts).collect();
            assert_eq!(parts, expected, "{shape}");
        }
    }

    #[test]
    fn a_value_of_no_known_shape_is_text() {
        let expected =
            Message { speaker: Speaker::User, parts: vec![Part::Text(Some(r#"{"a":1}"#.into()))] };
        assert_eq!(read(&json!({"a": 1}), Speaker::User), [expected]);
    }
}

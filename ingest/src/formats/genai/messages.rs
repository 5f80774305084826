//! One reader for model messages in every shape that reaches telemetry: the semantic conventions'
//! own, and the raw requests and responses of OpenAI, Anthropic, Gemini, Bedrock, LangChain and the
//! AI SDK.

use serde_json::Value;

use super::values::{from_python, is_marker, items, member, parsed, string, text};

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

/// Content is None where it was withheld.
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Text(Option<String>),
    Thinking(String),
    Call { id: String, name: String, arguments: Option<Value> },
    Result { id: String, name: String, value: Option<Value>, failed: bool },
    ApprovalRequest { approval: String, call: String },
    ApprovalResponse { approval: String, approved: bool },
}

/// The members in which a request, a response or a framework's state keeps its messages.
const LISTS: [&str; 9] = [
    "messages",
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
        vec![Message { speaker, parts: vec![said(value)] }]
    } else {
        messages
    }
}

/// Like [`read`], but empty for a value of no known shape.
pub fn recognised(value: &Value, speaker: Speaker) -> Vec<Message> {
    let mut messages = Vec::new();
    collect(value, speaker, &mut messages);
    messages
}

/// The text of a list of text blocks, which is how many tools return a string. Any other value
/// stays as it is.
pub fn without_blocks(value: &Value) -> String {
    let blocks = items(member(value, &["blocks"]).or(Some(value)));
    let is_text = |block: &&Value| {
        block.as_object().is_some_and(|all| all.keys().all(|key| key == "text" || key == "type"))
    };
    let texts: Option<Vec<&str>> =
        blocks.iter().map(|block| Some(block).filter(is_text)?["text"].as_str()).collect();
    texts.filter(|texts| !texts.is_empty()).map_or_else(|| text(value), |texts| texts.join("\n"))
}

impl Message {
    /// Its text parts as one. The inner None is text that was withheld.
    pub fn text(&self) -> Option<Option<String>> {
        let texts = self
            .parts
            .iter()
            .filter_map(|part| if let Part::Text(text) = part { Some(text) } else { None });
        let texts: Vec<Option<&str>> = texts.map(Option::as_deref).collect();
        let visible: Vec<&str> = texts.iter().flatten().copied().collect();
        (!texts.is_empty()).then(|| (!visible.is_empty()).then(|| visible.join("\n")))
    }

    pub fn has_calls(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Call { .. }))
    }
}

fn collect(value: &Value, speaker: Speaker, messages: &mut Vec<Message>) {
    match value {
        Value::String(_) => messages.push(Message { speaker, parts: parts(value) }),
        Value::Array(list) => match &list[..] {
            [Value::String(role), content] if let Some(speaker) = speaker_named(role) => {
                messages.push(Message { speaker, parts: parts(content) });
            }
            _ => list.iter().for_each(|item| collect(item, speaker, messages)),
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
    let body = member(object, &["kwargs", "data"])
        .filter(|body| body.is_object() && named.is_some())
        .unwrap_or(object);
    let has_content = member(body, &["parts", "content", "tool_calls"]).is_some();
    if let Some(content) =
        body.get("content").filter(|content| named.is_none() && content.get("parts").is_some())
    {
        collect(content, speaker, messages);
    } else if named.is_some() || (has_content && member(object, &LISTS).is_none()) {
        messages.push(message(body, named.unwrap_or(speaker)));
    } else if let Some(part) = typed_part(object) {
        // The Responses API lists calls and results beside the messages.
        let speaker = match part {
            Part::Result { .. } => Speaker::Tool,
            Part::Call { .. } | Part::Thinking(_) => Speaker::Assistant,
            _ => speaker,
        };
        messages.push(Message { speaker, parts: vec![part] });
    } else if let Some(list) = member(object, &LISTS).or_else(|| member(object, &["text"])) {
        // A response repeats its request's instructions.
        let system = member(object, &SYSTEM).filter(|_| speaker != Speaker::Assistant);
        messages.extend(
            system.map(|system| Message { speaker: Speaker::System, parts: parts(system) }),
        );
        collect(list, speaker, messages);
    }
}

fn speaker_named(role: &str) -> Option<Speaker> {
    let role = role.to_ascii_lowercase();
    Some(
        match role
            .trim_start_matches("messagerole.")
            .trim_end_matches("chunk")
            .trim_end_matches("message")
        {
            "system" | "developer" => Speaker::System,
            "user" | "human" => Speaker::User,
            "assistant" | "ai" | "model" | "tool-call" => Speaker::Assistant,
            "tool" | "tool-response" => Speaker::Tool,
            _ => return None,
        },
    )
}

/// A serialised LangChain object names its class last in its `id`.
fn langchain_class(object: &Value) -> Option<Speaker> {
    speaker_named(items(object.get("id")).last()?.as_str()?)
}

fn message(body: &Value, speaker: Speaker) -> Message {
    let content = member(body, &["parts", "content", "contents", "blocks"]);
    let mut found = content.map(parts).unwrap_or_default();
    let has_results = found.iter().any(|part| !matches!(part, Part::Text(_)));
    if speaker == Speaker::Tool && !has_results {
        let is_text = matches!(content, Some(Value::Array(_))) && !found.is_empty();
        let as_text = Message { speaker, parts: found }
            .text()
            .flatten()
            .filter(|_| is_text)
            .map(Value::String);
        return Message { speaker, parts: vec![result(body, as_text.as_ref().or(content))] };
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
            items(listed.as_ref()).iter().chain(member(body, &["function_call"])).map(call),
        );
    }
    if found.is_empty() && content.is_none() && speaker != Speaker::Assistant {
        found.push(Part::Text(None));
    }
    Message { speaker, parts: found }
}

fn parts(content: &Value) -> Vec<Part> {
    match content {
        Value::String(text) if text.is_empty() => Vec::new(),
        // Indexed attributes and span events hold a list of blocks as JSON text.
        Value::String(text) if text.starts_with("[{") => {
            let list = parsed(content.clone());
            let blocks: Option<Vec<Part>> = items(Some(&list)).iter().map(block).collect();
            blocks.filter(|blocks| !blocks.is_empty()).unwrap_or_else(|| vec![said(content)])
        }
        Value::Array(list) => {
            list.iter().map(|item| block(item).unwrap_or_else(|| unknown_block(item))).collect()
        }
        other => match other.get("parts") {
            Some(inner) => parts(inner),
            None => vec![block(other).unwrap_or_else(|| said(other))],
        },
    }
}

/// A block that says what it is by its type, or by the name of its only member.
fn block(block: &Value) -> Option<Part> {
    let block = member(block, &["message_content"]).unwrap_or(block);
    if let Some(part) = typed_part(block) {
        Some(part)
    } else if let Some(inner) = member(block, &["function_call", "functionCall", "toolUse"]) {
        Some(call(inner))
    } else if let Some(inner) =
        member(block, &["function_response", "functionResponse", "toolResult"])
    {
        Some(result(inner, member(inner, &["response", "content"])))
    } else if let Some(thinking) = string(block, &["reasoningContent/reasoningText/text"]) {
        Some(Part::Thinking(thinking.to_owned()))
    } else {
        let words = block.get("text").filter(|words| words.is_string())?;
        Some(if block["thought"] == true { Part::Thinking(text(words)) } else { said(words) })
    }
}

fn typed_part(part: &Value) -> Option<Part> {
    let own = |names: &[&str]| string(part, names).unwrap_or_default().to_owned();
    Some(match string(part, &["type"])?.replace('-', "_").as_str() {
        "text" | "input_text" | "output_text" | "refusal" => {
            member(part, &["content", "text", "refusal"]).map_or(Part::Text(None), said)
        }
        "reasoning" | "thinking" | "redacted_thinking" => {
            let summary =
                items(part.get("summary")).iter().filter_map(|line| string(line, &["text"]));
            Part::Thinking(
                own(&["content", "text", "thinking", "reasoning"])
                    + &summary.collect::<Vec<_>>().join("\n"),
            )
        }
        "tool_call" | "tool_use" | "function_call" | "server_tool_call" | "server_tool_use" => {
            call(part)
        }
        "tool_call_response"
        | "tool_result"
        | "function_call_output"
        | "server_tool_call_response" => result(
            part,
            member(part, &["response", "result", "output", "content", "server_tool_call_response"]),
        ),
        "tool_approval_request" => Part::ApprovalRequest {
            approval: own(&["approval_id", "approvalId"]),
            call: own(&["tool_call_id", "toolCallId"]),
        },
        "tool_approval_response" => Part::ApprovalResponse {
            approval: own(&["approval_id", "approvalId"]),
            approved: part["approved"] == true,
        },
        _ => return None,
    })
}

/// Media is named and not shown: it can be megabytes of base64.
fn unknown_block(block: &Value) -> Part {
    let is_media = |kind: &&str| {
        ["image", "audio", "video", "blob", "file", "uri", "document"]
            .iter()
            .any(|media| kind.contains(media))
    };
    let kind = string(block, &["type", "message_content/type"]).filter(is_media);
    let kind =
        kind.or_else(|| member(block, &["inline_data", "inlineData", "image"]).map(|_| "media"));
    kind.map_or_else(|| said(block), |kind| Part::Text(Some(format!("[{kind}]"))))
}

fn said(value: &Value) -> Part {
    Part::Text((!is_marker(value)).then(|| text(value)))
}

fn call(call: &Value) -> Part {
    let call = member(call, &["tool_call"]).unwrap_or(call);
    let arguments =
        member(call, &["function/arguments", "arguments", "args", "input", "server_tool_call"]);
    Part::Call {
        id: call_id(call),
        name: string(call, &["function/name", "name", "toolName", "tool_name"])
            .unwrap_or_default()
            .to_owned(),
        arguments: arguments.filter(|arguments| !is_marker(arguments)).cloned().map(parsed),
    }
}

fn result(result: &Value, value: Option<&Value>) -> Part {
    // The AI SDK wraps a result with its kind.
    let kind = value.and_then(|value| string(value, &["type"])).unwrap_or_default();
    let unwrapped = value.filter(|_| !kind.is_empty()).and_then(|value| value.get("value"));
    Part::Result {
        id: call_id(result),
        name: string(result, &["name", "toolName"]).unwrap_or_default().to_owned(),
        value: unwrapped.or(value).filter(|value| !is_marker(value)).cloned(),
        failed: result["is_error"] == true
            || result["status"] == "error"
            || kind.starts_with("error-"),
    }
}

fn call_id(part: &Value) -> String {
    let id =
        string(part, &["tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "call_id", "id"]);
    id.unwrap_or_default().to_owned()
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
                {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "read", "input": arguments}]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "ok"}]}]}),
            json!({"input": [
                {"role": "user", "content": [{"type": "input_text", "text": "hi"}]},
                {"type": "function_call", "id": "fc", "call_id": "1", "name": "read", "arguments": "{\"path\": \"a\"}"},
                {"type": "function_call_output", "call_id": "1", "output": "ok"}]}),
            json!({"contents": [
                {"role": "user", "parts": [{"text": "hi"}]},
                {"role": "model", "parts": [{"functionCall": {"id": "1", "name": "read", "args": arguments}}]},
                {"role": "user", "parts": [{"functionResponse": {"id": "1", "response": "ok"}}]}]}),
            json!([
                {"role": "user", "content": "[{\"text\": \"hi\"}]"},
                {"role": "assistant", "content": [{"toolUse": {"toolUseId": "1", "name": "read", "input": arguments}}]},
                {"role": "tool", "content": [{"toolResult": {"toolUseId": "1", "content": "ok"}}]}]),
            json!({"messages": [
                ["human", "hi"],
                {"type": "ai", "data": {"content": "", "tool_calls": [{"id": "1", "name": "read", "args": arguments}]}},
                {"id": ["langchain", "ToolMessage"], "kwargs": {"content": "ok", "tool_call_id": "1"}}]}),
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

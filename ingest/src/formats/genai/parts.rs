//! The parts of a message, in every provider's spelling: text, thinking, calls, results and
//! approvals.

use serde_json::Value;

use super::values::{is_marker, items, member, parsed, string, text};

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

/// The parts of a message's content.
pub fn read(content: &Value) -> Vec<Part> {
    match content {
        Value::String(text) if text.is_empty() => Vec::new(),
        // Indexed attributes and span events hold a list of blocks as JSON text.
        Value::String(text) if text.starts_with("[{") => {
            let list = parsed(content.clone());
            let blocks: Option<Vec<Part>> = items(Some(&list)).iter().map(block).collect();
            blocks.filter(|blocks| !blocks.is_empty()).unwrap_or_else(|| vec![as_text(content)])
        }
        Value::Array(list) => {
            list.iter().map(|item| block(item).unwrap_or_else(|| unknown_block(item))).collect()
        }
        other => match other.get("parts") {
            Some(inner) => read(inner),
            None => vec![block(other).unwrap_or_else(|| as_text(other))],
        },
    }
}

/// A block that says what it is by its type, or by the name of its only member.
fn block(block: &Value) -> Option<Part> {
    if block.get("tool_call").is_some_and(Value::is_object) {
        return Some(call(block));
    }
    if let Some(inner) = block.get("tool_call_result") {
        return Some(haystack_result(inner));
    }
    let block = member(block, &["message_content"]).unwrap_or(block);
    if let Some(part) = by_type(block) {
        Some(part)
    } else if let Some(inner) = member(block, &["function_call", "functionCall", "toolUse"]) {
        Some(call(inner))
    } else if let Some(inner) =
        member(block, &["function_response", "functionResponse", "toolResult"])
    {
        Some(result(inner, member(inner, &["response", "content"])))
    } else if let Some(thinking) =
        string(block, &["reasoningContent/reasoningText/text", "reasoning/reasoning_text"])
    {
        Some(Part::Thinking(thinking.to_owned()))
    } else {
        let words = block.get("text").filter(|words| words.is_string())?;
        Some(if block["thought"] == true { Part::Thinking(text(words)) } else { as_text(words) })
    }
}

/// A block that has a `type`.
pub fn by_type(part: &Value) -> Option<Part> {
    let own = |names: &[&str]| string(part, names).unwrap_or_default().to_owned();
    Some(match string(part, &["type"])?.replace('-', "_").as_str() {
        "text" | "input_text" | "output_text" | "refusal" => {
            member(part, &["content", "text", "refusal"]).map_or(Part::Text(None), as_text)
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
    match kind {
        Some(kind) => Part::Text(Some(format!("[{kind}]"))),
        None => as_text(block),
    }
}

pub fn as_text(value: &Value) -> Part {
    Part::Text((!is_marker(value)).then(|| text(value)))
}

pub fn call(call: &Value) -> Part {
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

pub fn result(result: &Value, value: Option<&Value>) -> Part {
    // The AI SDK wraps a result with its kind.
    let kind = value.and_then(|value| string(value, &["type"])).unwrap_or_default();
    let is_wrapped = matches!(kind, "text" | "json" | "content" | "error-text" | "error-json");
    let unwrapped = if is_wrapped { value.and_then(|value| value.get("value")) } else { None };
    Part::Result {
        id: call_id(result),
        name: string(result, &["name", "toolName"]).unwrap_or_default().to_owned(),
        value: unwrapped.or(value).filter(|value| !is_marker(value)).cloned(),
        failed: result["is_error"] == true
            || result["status"] == "error"
            || (is_wrapped && kind.starts_with("error-")),
    }
}

fn haystack_result(result: &Value) -> Part {
    Part::Result {
        id: call_id(&result["origin"]),
        name: string(result, &["origin/tool_name"]).unwrap_or_default().to_owned(),
        value: member(result, &["result"]).cloned(),
        failed: result["error"] == true,
    }
}

fn call_id(part: &Value) -> String {
    let id =
        string(part, &["tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "call_id", "id"]);
    id.unwrap_or_default().to_owned()
}

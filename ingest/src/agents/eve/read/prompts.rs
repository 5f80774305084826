//! Approvals, choices, free-text questions and sign-ins. A wait's id is eve's, and its input is the
//! request as JSON.

use serde_json::json;
use spanwatch_model::{Content, Dialect, Fact, Field, Key, Kind, Outcome, Role, WaitReason};

use crate::api::Sink;
use crate::transport::http::Uri;
use crate::wire::json::{Object, Raw};

pub fn wait(dialect: &'static Dialect, id: &str) -> Fact {
    Fact::new(Kind::Wait, dialect, Key::new(Role::Wait, id)).with_id(id).asked()
}

/// Version 16 gives no `kind`, and shows every approval as a confirmation.
pub fn reason(request: &Object<'_>) -> WaitReason {
    let is_question = match request.get("kind").str() {
        Some(kind) => kind == "question",
        None => !request.get("display").is("confirmation"),
    };
    if is_question { WaitReason::Question } else { WaitReason::Permission }
}

/// An approval or a question.
pub fn asked(wait: Fact, request: &Object<'_>, reason: WaitReason, out: &mut Sink<'_>) -> Fact {
    let name = match reason {
        WaitReason::Question if request.get("options").items().is_empty() => "free text",
        WaitReason::Question => "choice",
        _ => "approval",
    };
    let mut input = serde_json::Map::new();
    for member in ["prompt", "display", "options", "allowFreeform"] {
        if let Some(value) = request.get(member).parse() {
            input.insert(member.into(), value);
        }
    }
    let input =
        out.text_headed(Field::Input, &json!(input).to_string(), &request.get("prompt").text());
    wait.named(name).waiting_for(reason).with([input])
}

/// Whoever has a sign-in's URL can complete it, so only its site is kept. The raw record has the
/// rest.
pub fn sign_in(wait: Fact, prompt: Raw<'_>, challenge: &Object<'_>, out: &mut Sink<'_>) -> Fact {
    let site = challenge
        .get("url")
        .str()
        .and_then(|url| Some(url.parse::<Uri>().ok()?.host()?.to_owned()));
    let (prompt, code) = (prompt.text(), challenge.get("userCode").str());
    let input = json!({"prompt": prompt, "site": site, "userCode": code}).to_string();
    wait.named("sign-in")
        .waiting_for(WaitReason::SignIn)
        .with([out.text_headed(Field::Input, &input, &prompt)])
        .note("link", site.map(|site| format!("to {site}, in the raw record")))
}

pub fn answer(response: Raw<'_>, out: &mut Sink<'_>) -> Option<Content> {
    out.json(Field::Output, response.get("text").or(response.get("optionId")))
}

/// How a prompt was settled, in any version's words.
pub fn outcome(word: &str) -> Outcome {
    match word {
        "accepted" | "approved" | "answered" | "authorized" => Outcome::Completed,
        "declined" | "denied" | "invalid" => Outcome::Rejected,
        _ => Outcome::Unfinished,
    }
}

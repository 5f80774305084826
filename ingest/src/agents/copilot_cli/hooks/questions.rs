//! The questions of an `ask_user` call, and their answers.
//!
//! No hook can fill in Copilot's form or give a call its result. So the call is denied before it
//! asks, and the model reads the answers in the reason.

use spanwatch_model::control::{Choice, Question, Reply};

use crate::agents::copilot_cli::read::answers;
use crate::wire::json::{Object, Raw};

pub const TOOL: &str = "ask_user";

/// A call has a `message` and a form with a question for each field, or else one `question`.
pub fn of(arguments: &Object<'_>) -> Vec<Question> {
    if let Some(text) = arguments.get("question").str() {
        let choices = arguments.get("choices").items().into_iter().map(plain_choice).collect();
        return vec![question("answer", text.into(), choices)];
    }
    let fields = arguments.get("requestedSchema").get("properties").object().0;
    let mut questions: Vec<Question> = fields.iter().map(|(name, it)| field(name, *it)).collect();
    if let Some(first) = questions.first_mut() {
        first.text = format!("{}\n{}", arguments.get("message").text(), first.text);
    }
    questions
}

pub fn reason(questions: &[Question], replies: &[Reply]) -> String {
    let mut lines = Vec::new();
    for (question, reply) in questions.iter().zip(replies) {
        lines.push(format!("{}: {}", question.id, reply.words().join(", ")));
    }
    answers::as_reason(&lines.join("\n"))
}

fn field(name: &str, schema: Raw<'_>) -> Question {
    let mut text = schema.get("title").str().unwrap_or(name.into()).into_owned();
    if let Some(description) = schema.get("description").str() {
        text += &format!(": {description}");
    }
    if schema.get("type").is("array") {
        let choices = choices(schema.get("items"));
        return Question { takes_several: !choices.is_empty(), ..question(name, text, choices) };
    }
    question(name, text, choices(schema))
}

/// Copilot's own dialog always takes typed text too.
fn question(id: &str, text: String, choices: Vec<Choice>) -> Question {
    Question {
        id: id.to_owned(),
        text,
        choices,
        takes_several: false,
        takes_text: true,
        is_secret: false,
    }
}

fn choices(schema: Raw<'_>) -> Vec<Choice> {
    if schema.get("type").is("boolean") {
        return vec![choice("true", "yes"), choice("false", "no")];
    }
    let mut choices: Vec<Choice> =
        schema.get("enum").items().into_iter().map(plain_choice).collect();
    for (choice, name) in choices.iter_mut().zip(schema.get("enumNames").items()) {
        choice.label = name.text().into();
    }
    for titled in schema.get("oneOf").or(schema.get("anyOf")).items() {
        let value = titled.get("const");
        choices.push(choice(&value.text(), &titled.get("title").or(value).text()));
    }
    choices
}

fn plain_choice(value: Raw<'_>) -> Choice {
    choice(&value.text(), &value.text())
}

fn choice(id: &str, label: &str) -> Choice {
    Choice { id: id.to_owned(), label: label.to_owned(), description: String::new() }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Picks every choice with one of these labels.
    fn check(arguments: Value, labels: &[&str], expected: &str) {
        let questions = of(&Raw::of(&arguments.to_string()).object());
        let mut replies = Vec::new();
        for question in &questions {
            let picked = question.choices.iter().filter(|choice| labels.contains(&&*choice.label));
            replies.push(Reply::Chosen(picked.map(|choice| choice.id.clone()).collect()));
        }
        assert_eq!(answers::in_denial(&reason(&questions, &replies)), Some(expected));
    }

    #[test]
    fn each_kind_of_question_is_answered_with_its_values() {
        check(json!({"question": "Which?", "choices": ["a", "b"]}), &["b"], "answer: b");
        let titled = json!([{"const": "r", "title": "Red"}, {"const": "g", "title": "Green"}]);
        let fields = json!({
            "size": {"type": "string", "enum": ["s", "l"], "enumNames": ["Small", "Large"]},
            "colours": {"type": "array", "items": {"anyOf": titled}},
            "gift": {"type": "boolean"},
        });
        check(
            json!({"message": "Order", "requestedSchema": {"properties": fields}}),
            &["Large", "Red", "Green", "no"],
            "size: l\ncolours: r, g\ngift: false",
        );
    }
}

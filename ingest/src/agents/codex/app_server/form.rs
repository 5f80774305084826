//! An MCP server's form: a flat JSON schema, asked as one question for each field.

use serde_json::{Map, Number, Value};
use spanwatch_model::control::{Choice, Question, Reply};

use super::unanswerable::Unanswerable;
use crate::wire::json::Raw;

/// The id of the choice that leaves an optional field out. Other choices have their index as id.
const LEAVE_EMPTY: &str = "none";

pub struct Form {
    fields: Vec<Field>,
}

struct Field {
    name: String,
    title: String,
    description: String,
    kind: FieldKind,
    options: Vec<FieldOption>,
    is_required: bool,
    is_secret: bool,
}

struct FieldOption {
    label: String,
    value: Value,
}

#[derive(Clone, Copy, PartialEq)]
enum FieldKind {
    Text,
    Number,
    Integer,
    OneOf,
    AnyOf,
}

impl Form {
    /// None if a field is of a kind that cannot be asked for.
    pub fn of(schema: Raw<'_>) -> Option<Form> {
        let required = schema.get("required").items();
        let mut fields = Vec::new();
        for (name, property) in schema.get("properties").object().0 {
            let is_required = required.iter().any(|required| required.is(&name));
            let (kind, options) = kind_and_options(property)?;
            fields.push(Field {
                title: property.get("title").str().unwrap_or(name.clone()).into(),
                name: name.into(),
                description: property.get("description").text().into(),
                kind,
                options,
                is_required,
                is_secret: property.get("format").is("password")
                    || property.get("writeOnly").is_true(),
            });
        }
        Some(Form { fields })
    }

    /// `message` introduces the first question.
    pub fn questions(&self, message: &str) -> Vec<Question> {
        let mut questions: Vec<Question> = self.fields.iter().map(Field::question).collect();
        if let Some(first) = questions.first_mut() {
            first.text = format!("{message}\n{}", first.text);
        }
        questions
    }

    pub fn content(&self, replies: &[Reply]) -> Result<Map<String, Value>, Unanswerable> {
        let mut content = Map::new();
        for (field, reply) in self.fields.iter().zip(replies) {
            let value = match reply {
                Reply::Chosen(ids) => field.chosen(ids),
                Reply::Typed(text) => Some(field.typed(text)?),
            };
            if let Some(value) = value {
                content.insert(field.name.clone(), value);
            }
        }
        Ok(content)
    }
}

impl Field {
    fn question(&self) -> Question {
        let choice = |id: String, label: &str| Choice {
            id,
            label: label.into(),
            description: String::new(),
        };
        let mut choices = Vec::new();
        for (index, option) in self.options.iter().enumerate() {
            choices.push(choice(index.to_string(), &option.label));
        }
        if !self.is_required {
            choices.push(choice(LEAVE_EMPTY.into(), "leave empty"));
        }
        let mut text = self.title.clone();
        if !self.description.is_empty() {
            text += &format!(": {}", self.description);
        }
        Question {
            id: self.name.clone(),
            text,
            choices,
            takes_several: self.kind == FieldKind::AnyOf,
            takes_text: self.options.is_empty(),
            is_secret: self.is_secret,
        }
    }

    /// None if the field is left empty.
    fn chosen(&self, ids: &[String]) -> Option<Value> {
        let options = ids.iter().filter_map(|id| self.options.get(id.parse::<usize>().ok()?));
        let mut values: Vec<Value> = options.map(|option| option.value.clone()).collect();
        if self.kind == FieldKind::AnyOf && !values.is_empty() {
            Some(values.into())
        } else {
            values.pop()
        }
    }

    fn typed(&self, text: &str) -> Result<Value, Unanswerable> {
        let wrong = |wanted| Unanswerable::WrongType { field: self.title.clone(), wanted };
        match self.kind {
            FieldKind::Integer => {
                text.trim().parse::<i64>().map(Value::from).map_err(|_| wrong("a whole number"))
            }
            FieldKind::Number => {
                text.trim().parse::<Number>().map(Value::from).map_err(|_| wrong("a number"))
            }
            FieldKind::Text | FieldKind::OneOf | FieldKind::AnyOf => Ok(text.into()),
        }
    }
}

fn kind_and_options(property: Raw<'_>) -> Option<(FieldKind, Vec<FieldOption>)> {
    let own = options(property);
    if !own.is_empty() {
        return Some((FieldKind::OneOf, own));
    }
    let of_items = options(property.get("items"));
    match &*property.get("type").text() {
        "array" if !of_items.is_empty() => Some((FieldKind::AnyOf, of_items)),
        "boolean" => {
            let yes = FieldOption { label: "yes".into(), value: true.into() };
            let no = FieldOption { label: "no".into(), value: false.into() };
            Some((FieldKind::OneOf, vec![yes, no]))
        }
        "string" => Some((FieldKind::Text, Vec::new())),
        "number" => Some((FieldKind::Number, Vec::new())),
        "integer" => Some((FieldKind::Integer, Vec::new())),
        _ => None,
    }
}

/// MCP lists options as `enum`, with labels in `enumNames`, or as `{const, title}` under `oneOf` or
/// `anyOf`.
fn options(schema: Raw<'_>) -> Vec<FieldOption> {
    let option = |label: Raw<'_>, value: Raw<'_>| {
        let label = label.str().or(value.str()).unwrap_or(value.json()?.into());
        Some(FieldOption { label: label.into_owned(), value: value.parse()? })
    };
    let labels = schema.get("enumNames").items();
    let mut options = Vec::new();
    for (index, value) in schema.get("enum").items().into_iter().enumerate() {
        options.extend(option(labels.get(index).copied().unwrap_or_default(), value));
    }
    for titled in schema.get("oneOf").or(schema.get("anyOf")).items() {
        options.extend(option(titled.get("title"), titled.get("const")));
    }
    options
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Picks the choices with these labels, or types the first if there is no such choice.
    fn check(property: Value, given: &[&str], expected: Value) {
        let schema = json!({"properties": {"field": property}}).to_string();
        let form = Form::of(Raw::of(&schema)).unwrap();
        let choices = form.questions("").remove(0).choices.into_iter();
        let ids: Vec<String> = choices
            .filter(|choice| given.contains(&&*choice.label))
            .map(|choice| choice.id)
            .collect();
        let reply = if ids.is_empty() { Reply::Typed(given[0].into()) } else { Reply::Chosen(ids) };
        assert_eq!(Value::from(form.content(&[reply]).unwrap())["field"], expected);
    }

    #[test]
    fn each_field_is_answered_in_its_own_type() {
        let titled = json!([{"const": "r", "title": "Red"}, {"const": "g", "title": "Green"}]);
        check(json!({"type": "string"}), &["12"], json!("12"));
        check(json!({"type": "string"}), &["leave empty"], Value::Null);
        check(json!({"type": "number"}), &[" 1.5"], json!(1.5));
        check(json!({"type": "boolean"}), &["no"], json!(false));
        check(
            json!({"type": "string", "enum": ["r", "g"], "enumNames": ["Red", "Green"]}),
            &["Green"],
            json!("g"),
        );
        check(json!({"type": "string", "oneOf": titled}), &["Red"], json!("r"));
        check(
            json!({"type": "array", "items": {"anyOf": titled}}),
            &["Red", "Green"],
            json!(["r", "g"]),
        );
        check(json!({"type": "array", "items": {"enum": ["none"]}}), &["none"], json!(["none"]));
    }

    #[test]
    fn a_form_with_a_nested_field_is_not_offered() {
        assert!(Form::of(Raw::of(r#"{"properties": {"address": {"type": "object"}}}"#)).is_none());
    }
}

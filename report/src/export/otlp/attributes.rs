//! A list of attributes as OTLP/JSON writes it, each value tagged with its type.

use serde_json::{Value, json};
use spanwatch_model::{Figure, Totals};

/// Those whose value is null are left out.
#[derive(Default)]
pub struct Attributes(Vec<Value>);

impl Attributes {
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        let value = value.into();
        if !value.is_null() {
            self.0.push(json!({"key": key, "value": any_value(value)}));
        }
    }

    /// By the conventions, the input includes the cached tokens.
    pub fn set_spending(&mut self, spent: &Totals) {
        self.set("gen_ai.usage.input_tokens", spent.tokens.prompt());
        self.set("gen_ai.usage.output_tokens", spent.tokens.output);
        self.set("gen_ai.usage.cache_read.input_tokens", spent.tokens.cache_read);
        self.set("gen_ai.usage.cache_creation.input_tokens", spent.tokens.cache_write);
        match spent.cost() {
            Figure::Measured(cost) => self.set("gen_ai.usage.cost", cost.usd()),
            Figure::Estimated(cost) => self.set("spanwatch.estimated_cost", cost.usd()),
            Figure::AtLeast(cost) => self.set("spanwatch.cost_at_least", cost.usd()),
            Figure::Unknown => {}
        }
    }

    pub fn into_json(self) -> Value {
        Value::Array(self.0)
    }
}

fn any_value(value: Value) -> Value {
    match value {
        Value::Bool(flag) => json!({"boolValue": flag}),
        Value::Number(number) if number.is_f64() => json!({"doubleValue": number}),
        Value::Number(number) => json!({"intValue": number.to_string()}),
        Value::Array(items) => {
            json!({"arrayValue": {"values": items.into_iter().map(any_value).collect::<Vec<_>>()}})
        }
        text => json!({"stringValue": text}),
    }
}

//! The questions of a prompt, read for answering.

use spanwatch_model::control::{Choice, Question};

use super::keys;
use crate::wire::json::Raw;

/// The list that a question tool takes. A question or choice without an id goes by its text.
pub fn questions(list: Raw<'_>) -> Vec<Question> {
    list.items().into_iter().map(question).collect()
}

pub fn choices(list: Raw<'_>) -> Vec<Choice> {
    list.items().into_iter().map(choice).collect()
}

fn question(item: Raw<'_>) -> Question {
    let item = item.object();
    Question {
        id: item.get(keys::ID).or(item.get(keys::QUESTION)).text().into(),
        text: item.get(keys::QUESTION).text().into(),
        choices: choices(item.get(keys::CHOICES)),
        takes_several: item.get("multiSelect").is_true(),
        takes_text: true,
        is_secret: item.get("isSecret").is_true(),
    }
}

fn choice(item: Raw<'_>) -> Choice {
    let item = item.object();
    Choice {
        id: item.get(keys::ID).or(item.get(keys::LABEL)).text().into(),
        label: item.get(keys::LABEL).or(item.get(keys::ID)).text().into(),
        description: item.get(keys::DESCRIPTION).text().into(),
    }
}

//! The rows of the browser's view of changes: sections, and the evals and causes in them.

use spanwatch_model::insight::evals::{Review, SharedCause, most_telling};
use spanwatch_model::{Attempt, Key, Role};
use spanwatch_report::evals::{Section, words};

use super::filter::Filter;

pub struct Row {
    /// The same from one listing to the next.
    pub id: Key,
    pub item: Item,
    /// The one that stands for the row in the preview.
    pub attempt: Attempt,
}

pub enum Item {
    Section {
        section: Section,
        count: usize,
        starts_open: bool,
    },
    /// An index into the review's evals.
    Eval(usize),
    /// With only the attempts that match the filter.
    Cause(SharedCause),
    /// One of a cause's.
    Attempt,
}

impl Item {
    pub fn depth(&self) -> usize {
        match self {
            Item::Section { .. } => 0,
            Item::Eval(_) | Item::Cause(_) => 1,
            Item::Attempt => 2,
        }
    }
}

/// A heading and what is under it, or nothing.
pub fn rows_of(section: Section, review: &Review, filter: &Filter) -> Vec<Row> {
    let mut rows = Vec::new();
    for (index, eval) in review.evals.iter().enumerate() {
        if section != Section::Evals(eval.change) {
            continue;
        }
        let attempts = filter.attempts(&eval.result, words::change(eval.change));
        if let Some(attempt) = most_telling(&attempts) {
            let id = Key::new(Role::Record, &eval.experiment).and(&eval.id);
            rows.push(Row { id, item: Item::Eval(index), attempt: attempt.clone() });
        }
    }
    for cause in section.causes(review) {
        let id = cause_id(cause);
        let mut cause = cause.clone();
        cause.attempts.retain(|attempt| filter.matches(attempt, &[]));
        let attempts = cause.attempts.clone();
        if let Some(first) = attempts.first() {
            rows.push(Row { id, item: Item::Cause(cause), attempt: first.clone() });
        }
        for attempt in attempts {
            rows.push(Row { id: attempt.session, item: Item::Attempt, attempt });
        }
    }
    if let Some(first) = rows.first() {
        let count = rows.iter().filter(|row| row.item.depth() == 1).count();
        let id = Key::new(Role::Record, section.title());
        let attempt = first.attempt.clone();
        let is_all = count == review.evals.len() && review.causes.is_empty();
        let starts_open = !section.is_routine(review) || !filter.is_empty() || is_all;
        rows.insert(0, Row { id, item: Item::Section { section, count, starts_open }, attempt });
    }
    rows
}

/// Its line can change as attempts join it.
pub fn cause_id(cause: &SharedCause) -> Key {
    cause.attempts[0].session.as_role(Role::Record)
}

//! Picks nodes by terms such as `kind:tool tool:bash status:failed agent:explore >2s`, and by plain
//! words.

use std::time::Duration;

use crate::fact::{Field, Kind, Note, Time};
use crate::tree::{NodeRef, Status};

/// Every term must hold. Within a term, any of its comma-separated values may.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    text: String,
    terms: Vec<Term>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FilterError {
    #[error("`{value}` is not one of {}", choices.join(", "))]
    UnknownValue { value: String, choices: Vec<&'static str> },
    #[error("write a time like 500ms, 2s or 1m")]
    BadDuration,
}

/// Its text is in lower case.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Term {
    Kind(Vec<Kind>),
    Status(Vec<Status>),
    Tool(Vec<String>),
    Agent(Vec<String>),
    Longer(Duration),
    Shorter(Duration),
    Word(String),
}

const KINDS: [(&str, Kind); 9] = [
    ("turn", Kind::Turn),
    ("llm", Kind::Request),
    ("request", Kind::Request),
    ("prompt", Kind::Prompt),
    ("tool", Kind::Tool),
    ("wait", Kind::Wait),
    ("execution", Kind::Execution),
    ("subagent", Kind::Subagent),
    ("other", Kind::Other),
];

const STATUSES: [Status; 6] = [
    Status::Running,
    Status::Waiting,
    Status::Completed,
    Status::Failed,
    Status::Rejected,
    Status::Unfinished,
];

impl Filter {
    pub fn parse(text: &str) -> Result<Filter, FilterError> {
        let mut terms = Vec::new();
        for term in text.to_lowercase().split_whitespace() {
            terms.push(Term::parse(term)?);
        }
        Ok(Filter { text: text.trim().to_owned(), terms })
    }

    /// As it was typed.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it has no terms, and so lets every node through.
    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    /// Only for an open node can the answer change with `now`.
    pub fn matches(&self, node: NodeRef<'_>, now: Time) -> bool {
        self.terms.iter().all(|term| term.matches(node, now))
    }
}

impl Term {
    fn parse(term: &str) -> Result<Term, FilterError> {
        if let Some(limit) = term.strip_prefix('>') {
            return parse_duration(limit).map(Term::Longer).ok_or(FilterError::BadDuration);
        }
        if let Some(limit) = term.strip_prefix('<') {
            return parse_duration(limit).map(Term::Shorter).ok_or(FilterError::BadDuration);
        }
        let values = |list: &str| list.split(',').map(str::to_owned).collect();
        Ok(match term.split_once(':') {
            Some(("kind", list)) => Term::Kind(choose(list, &KINDS)?),
            Some(("status", list)) => {
                Term::Status(choose(list, &STATUSES.map(|status| (status.name(), status)))?)
            }
            Some(("tool", list)) => Term::Tool(values(list)),
            Some(("agent", list)) => Term::Agent(values(list)),
            _ => Term::Word(term.to_owned()),
        })
    }

    fn matches(&self, node: NodeRef<'_>, now: Time) -> bool {
        match self {
            Term::Kind(kinds) => kinds.contains(&node.kind()),
            // Only the last part or leg says how the whole went.
            Term::Status(_) if node.provenance().goes_on => false,
            Term::Status(statuses) => statuses.contains(&node.status()),
            Term::Tool(names) => names.iter().any(|name| is_call_of(node, name)),
            Term::Agent(names) => names.iter().any(|name| is_work_of(node, name)),
            Term::Longer(_) | Term::Shorter(_) if node.is_late_root() => false,
            Term::Longer(limit) => node.duration(now).value().is_some_and(|took| took > *limit),
            Term::Shorter(limit) => node.duration(now).value().is_some_and(|took| took < *limit),
            Term::Word(word) => {
                let fields = Field::ALL.into_iter().filter(|field| !field.is_only_in_request());
                let mut previews = fields.filter_map(|field| node.preview(field));
                contains(node.name(), word) || previews.any(|preview| contains(preview, word))
            }
        }
    }
}

/// Reads a time like `500ms` or `1m30s`.
fn parse_duration(text: &str) -> Option<Duration> {
    Some(text.parse::<jiff::SignedDuration>().ok()?.unsigned_abs())
}

/// The start of a name is enough, so that the tree narrows while it is typed.
fn choose<T: Copy>(list: &str, choices: &[(&'static str, T)]) -> Result<Vec<T>, FilterError> {
    let mut chosen = Vec::new();
    for start in list.split(',') {
        let before = chosen.len();
        for (name, choice) in choices {
            if name.starts_with(start) {
                chosen.push(*choice);
            }
        }
        if chosen.len() == before {
            let choices = choices.iter().map(|(name, _)| *name).collect();
            return Err(FilterError::UnknownValue { value: start.to_owned(), choices });
        }
    }
    Ok(chosen)
}

/// A tool goes by its name or its class.
fn is_call_of(node: NodeRef<'_>, tool: &str) -> bool {
    let class = node.entity().class().map_or("", |class| class.name());
    node.kind() == Kind::Tool && (contains(node.name(), tool) || contains(class, tool))
}

/// A subagent goes by its name or its task, and all that is outside one by `main`.
fn is_work_of(node: NodeRef<'_>, agent: &str) -> bool {
    let mut upwards = std::iter::once(node).chain(node.ancestors());
    match upwards.find(|above| above.kind() == Kind::Subagent) {
        Some(subagent) => {
            let task = subagent.entity().note(Note::Task).unwrap_or_default();
            contains(subagent.name(), agent) || contains(task, agent)
        }
        None => "main".contains(agent),
    }
}

fn contains(text: &str, lower_case: &str) -> bool {
    text.to_lowercase().contains(lower_case)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Vec<Term>, String> {
        Filter::parse(text).map(|filter| filter.terms).map_err(|error| error.to_string())
    }

    #[test]
    fn terms_ignore_case_and_take_the_start_of_a_name() {
        let expected = vec![
            Term::Kind(vec![Kind::Turn, Kind::Tool]),
            Term::Status(vec![Status::Failed, Status::Rejected]),
            Term::Longer(Duration::from_secs(2)),
            Term::Word("a:b".into()),
        ];
        assert_eq!(parse("Kind:t status:f,rej >2s A:b"), Ok(expected));
    }

    #[test]
    fn a_bad_term_says_what_would_do() {
        assert_eq!(
            parse("kind:x").unwrap_err(),
            "`x` is not one of turn, llm, request, prompt, tool, wait, execution, subagent, other"
        );
        assert_eq!(parse("<soon").unwrap_err(), "write a time like 500ms, 2s or 1m");
    }
}

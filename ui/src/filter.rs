//! Which nodes the tree shows: `kind:tool tool:bash status:failed agent:explore >2s`, and plain
//! words.

use std::time::Duration;

use spanwatch_model::{Field, Kind, NodeRef, Note, Status, Time};

pub const EXAMPLES: &str = "kind:tool  tool:bash  status:failed  agent:explore  >2s  <1m  words";

/// Every term must hold. Within a term, any of its comma-separated values may.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    pub text: String,
    terms: Vec<Term>,
}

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

const KINDS: [(&str, Kind); 7] = [
    ("turn", Kind::Turn),
    ("llm", Kind::Request),
    ("tool", Kind::Tool),
    ("wait", Kind::Wait),
    ("execution", Kind::Execution),
    ("subagent", Kind::Subagent),
    ("other", Kind::Other),
];

impl Filter {
    pub fn parse(text: &str) -> Result<Filter, String> {
        let terms =
            text.to_lowercase().split_whitespace().map(Term::parse).collect::<Result<_, _>>()?;
        Ok(Filter { text: text.trim().to_owned(), terms })
    }

    pub fn matches(&self, node: NodeRef<'_>, now: Time) -> bool {
        let has = |text: &str, part: &String| text.to_lowercase().contains(part);
        self.terms.iter().all(|term| match term {
            Term::Kind(kinds) => kinds.contains(&node.kind()),
            Term::Status(statuses) => statuses.contains(&node.status()),
            Term::Tool(names) => {
                let class = node.entity().class().map_or("", |class| class.name());
                node.kind() == Kind::Tool
                    && names.iter().any(|name| has(node.name(), name) || has(class, name))
            }
            Term::Agent(names) => {
                let agent = std::iter::once(node)
                    .chain(node.ancestors())
                    .find(|above| above.kind() == Kind::Subagent);
                let (name, task) = agent.map_or(("main", None), |agent| {
                    (agent.get().name(), agent.get().entity().note(Note::Task))
                });
                names.iter().any(|part| has(name, part) || has(task.unwrap_or_default(), part))
            }
            Term::Longer(limit) => node.duration(now).is_some_and(|took| took > *limit),
            Term::Shorter(limit) => node.duration(now).is_some_and(|took| took < *limit),
            Term::Word(word) => {
                has(node.name(), word)
                    || Field::ALL
                        .iter()
                        .filter_map(|&field| node.preview(field))
                        .any(|text| has(text, word))
            }
        })
    }
}

impl Term {
    fn parse(term: &str) -> Result<Term, String> {
        use Status::*;
        let statuses = [Running, Waiting, Completed, Failed, Rejected, Unfinished]
            .map(|status| (status.name(), status));
        let values = |list: &str| list.split(',').map(str::to_owned).collect();
        Ok(match term.split_once(':') {
            Some(("kind", list)) => Term::Kind(choose(list, &KINDS)?),
            Some(("status", list)) => Term::Status(choose(list, &statuses)?),
            Some(("tool", list)) => Term::Tool(values(list)),
            Some(("agent", list)) => Term::Agent(values(list)),
            _ => match term.split_at_checked(1) {
                Some((">", limit)) => Term::Longer(duration(limit)?),
                Some(("<", limit)) => Term::Shorter(duration(limit)?),
                _ => Term::Word(term.to_owned()),
            },
        })
    }
}

/// The start of a name is enough, so that the tree narrows while it is typed.
fn choose<T: Copy>(list: &str, choices: &[(&str, T)]) -> Result<Vec<T>, String> {
    let mut chosen = Vec::new();
    for start in list.split(',') {
        let before = chosen.len();
        chosen.extend(
            choices.iter().filter(|(name, _)| name.starts_with(start)).map(|(_, choice)| *choice),
        );
        if chosen.len() == before {
            let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
            return Err(format!("`{start}` is not one of {}", names.join(", ")));
        }
    }
    Ok(chosen)
}

fn duration(text: &str) -> Result<Duration, String> {
    text.parse::<jiff::SignedDuration>()
        .map(|limit| limit.unsigned_abs())
        .map_err(|_| "write a time like 500ms, 2s or 1m".to_owned())
}

//! Two runs side by side: which prompts and calls correspond, and where the runs part ways.

use std::time::Instant;

use super::Place;
use crate::diff;
use crate::fact::{BodyStore, Field, Kind, hash};
use crate::session::Session;
use crate::tree::NodeRef;

#[derive(Clone, Debug, Default)]
pub struct Alignment {
    pub pairs: Vec<Pair>,
}

/// A step of one run, and its counterpart in the other if it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    pub places: [Option<Place>; 2],
    pub difference: Difference,
}

/// The most that differs, least first. Withheld text is no evidence of a difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Difference {
    None,
    Output,
    Outcome,
    Input,
    /// Only one run has this step.
    Missing,
}

/// A session, and where its texts can be read.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub session: &'a Session,
    pub bodies: &'a dyn BodyStore,
}

impl Alignment {
    /// Very long and different runs are aligned more coarsely once `deadline` has passed.
    pub fn of(runs: [Run<'_>; 2], deadline: Option<Instant>) -> Alignment {
        let steps = runs.map(Run::steps);
        let exactly =
            [0, 1].map(|side| steps[side].iter().map(|step| step.identity).collect::<Vec<_>>());
        let mut matched = Vec::new();
        for change in diff::compare(&exactly[0], &exactly[1], deadline) {
            let stretch = [&steps[0][change.old], &steps[1][change.new]];
            // Between the steps that are the same, those of the same tool correspond.
            let loosely =
                stretch.map(|steps| steps.iter().map(|step| step.identity.0).collect::<Vec<_>>());
            for change in diff::compare(&loosely[0], &loosely[1], deadline) {
                let (left, right) = (stretch[0][change.old].iter(), stretch[1][change.new].iter());
                if change.is_equal {
                    matched.extend(
                        left.zip(right).map(|(left, right)| [Some(left.place), Some(right.place)]),
                    );
                } else {
                    matched.extend(left.map(|step| [Some(step.place), None]));
                    matched.extend(right.map(|step| [None, Some(step.place)]));
                }
            }
        }
        Alignment {
            pairs: matched
                .into_iter()
                .map(|places| Pair { places, difference: compare(runs, places) })
                .collect(),
        }
    }

    /// The position of the first pair in which the runs did something else, or had another outcome.
    /// Outputs often differ by a time or an id alone, so they count only when nothing else does.
    pub fn divergence(&self) -> Option<usize> {
        let first_beyond = |least| self.pairs.iter().position(|pair| pair.difference > least);
        first_beyond(Difference::Output).or_else(|| first_beyond(Difference::None))
    }
}

struct Step {
    place: Place,
    /// Hashes of the tool, and of the start of what it was given.
    identity: (u64, u64),
}

impl Run<'_> {
    fn steps(self) -> Vec<Step> {
        let mut steps = Vec::new();
        for (number, turn) in self.session.turns.iter().enumerate() {
            let is_own_call = |node: &NodeRef<'_>| node.kind() == Kind::Tool && !node.is_copy();
            steps.extend(
                turn.nodes().filter(|node| is_own_call(node) || node.is_user_prompt()).map(
                    |node| {
                        let start = self.portable(node.preview(given(node)).unwrap_or_default());
                        Step {
                            place: Place::of(number, node),
                            identity: (hash(tool(node).as_bytes()), hash(start.as_bytes())),
                        }
                    },
                ),
            );
        }
        steps
    }

    /// Two attempts usually run in two folders, which is no difference between them.
    fn portable(self, text: &str) -> String {
        let folder = self.session.about.cwd.get().filter(|folder| folder.len() > 1);
        folder.map_or_else(|| text.to_owned(), |folder| text.replace(folder, "."))
    }

    /// A field as it is compared. None when any of it is missing.
    pub fn whole_text(self, node: NodeRef<'_>, field: Field) -> Option<String> {
        let pieces = node.get().content(field)?.1.iter();
        let texts = pieces
            .map(|piece| piece.gap().is_none().then(|| self.bodies.text(piece).ok()).flatten());
        Some(self.portable(&texts.collect::<Option<String>>()?))
    }
}

fn compare(runs: [Run<'_>; 2], places: [Option<Place>; 2]) -> Difference {
    let [Some(left), Some(right)] = places else { return Difference::Missing };
    let nodes = [left.within(runs[0].session), right.within(runs[1].session)];
    let differ = |field| {
        let hashes = |side: usize| {
            nodes[side].get().content(field).into_iter().flat_map(|(_, p)| p).map(|p| p.hash())
        };
        let text = |side: usize| runs[side].whole_text(nodes[side], field);
        !hashes(0).eq(hashes(1)) && text(0).zip(text(1)).is_some_and(|(left, right)| left != right)
    };
    match nodes {
        _ if differ(given(nodes[0])) => Difference::Input,
        [left, right] if left.status() != right.status() => Difference::Outcome,
        _ if differ(Field::Output) => Difference::Output,
        _ => Difference::None,
    }
}

fn given(node: NodeRef<'_>) -> Field {
    if node.kind() == Kind::Tool { Field::Input } else { Field::Prompt }
}

/// Two agents have two names for a shell, so its class stands for a tool, unless that covers very
/// different ones.
fn tool(node: NodeRef<'_>) -> &str {
    match node.entity().class() {
        _ if node.kind() != Kind::Tool => "",
        None
        | Some(crate::ToolClass::Mcp | crate::ToolClass::Subagent | crate::ToolClass::Search) => {
            node.get().name()
        }
        Some(class) => class.name(),
    }
}

//! Two runs side by side: which prompts and calls correspond, and where the runs part ways.

use std::time::Instant;

use super::place::Place;
use crate::diff;
use crate::fact::{BodyStore, Content, Field, Kind, ToolClass, hash};
use crate::session::Session;
use crate::tree::NodeRef;

/// Stands for both hashes of a reply. Two are seldom worded alike, so any two correspond.
const REPLY: u64 = 0;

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
        let [left, right] = runs.map(Run::steps);
        let identities = |steps: &[Step]| -> Vec<(u64, u64)> {
            steps.iter().map(|step| (step.tool, step.given)).collect()
        };
        let mut pairs = Vec::new();
        for change in diff::compare(&identities(&left), &identities(&right), deadline) {
            // Between the steps that are the same, those of the same tool correspond.
            for places in match_by_tool(&left[change.old], &right[change.new], deadline) {
                pairs.push(Pair { places, difference: compare(runs, places) });
            }
        }
        Alignment { pairs }
    }

    /// The position of the first pair in which the runs did something else, or had another outcome.
    /// Outputs often differ by a time or an id alone, so they count only when nothing else does.
    pub fn divergence(&self) -> Option<usize> {
        let first_beyond = |least| self.pairs.iter().position(|pair| pair.difference > least);
        first_beyond(Difference::Output).or_else(|| first_beyond(Difference::None))
    }
}

/// A prompt, a call or a reply.
struct Step {
    place: Place,
    /// A hash of the tool.
    tool: u64,
    /// A hash of the start of the prompt or the input.
    given: u64,
}

impl Run<'_> {
    /// A field as it is compared. None when any of it is missing.
    pub fn whole_text(self, node: NodeRef<'_>, field: Field) -> Option<String> {
        let (_, pieces) = node.content(field)?;
        let mut text = String::new();
        for piece in pieces {
            if piece.gap().is_some() {
                return None;
            }
            text += &self.bodies.text(piece).ok()?;
        }
        Some(self.portable(&text))
    }

    fn steps(self) -> Vec<Step> {
        let mut steps = Vec::new();
        for (number, turn) in self.session.turns.iter().enumerate() {
            for node in turn.nodes() {
                let is_own_call = node.kind() == Kind::Tool && !node.is_copy();
                if !is_own_call && !node.is_user_prompt() {
                    continue;
                }
                let start = self.portable(node.preview(given(node)).unwrap_or_default());
                steps.push(Step {
                    place: Place::of(number, node),
                    tool: hash(tool(node).as_bytes()),
                    given: hash(start.as_bytes()),
                });
            }
            // An eval often judges nothing but the reply.
            if self.session.about.eval.is_some()
                && let Some(reply) = turn.nodes().rfind(|&node| is_own_reply(node))
            {
                steps.push(Step { place: Place::of(number, reply), tool: REPLY, given: REPLY });
            }
        }
        steps
    }

    /// Two attempts usually run in two folders, which is no difference between them.
    fn portable(self, text: &str) -> String {
        match self.session.about.cwd.get() {
            Some(folder) if folder.len() > 1 => text.replace(folder, "."),
            _ => text.to_owned(),
        }
    }
}

fn match_by_tool(
    left: &[Step],
    right: &[Step],
    deadline: Option<Instant>,
) -> Vec<[Option<Place>; 2]> {
    let tools = |steps: &[Step]| -> Vec<u64> { steps.iter().map(|step| step.tool).collect() };
    let mut matched = Vec::new();
    for change in diff::compare(&tools(left), &tools(right), deadline) {
        let left = left[change.old].iter().map(|step| Some(step.place));
        let right = right[change.new].iter().map(|step| Some(step.place));
        if change.is_equal {
            matched.extend(left.zip(right).map(|(left, right)| [left, right]));
        } else {
            matched.extend(left.map(|place| [place, None]));
            matched.extend(right.map(|place| [None, place]));
        }
    }
    matched
}

fn compare([left_run, right_run]: [Run<'_>; 2], places: [Option<Place>; 2]) -> Difference {
    let [Some(left), Some(right)] = places else { return Difference::Missing };
    let left = left.within(left_run.session);
    let right = right.within(right_run.session);
    let differ = |field: Field| {
        // Equal hashes save reading the texts back.
        let left_hashes = left.pieces(field).iter().map(Content::hash);
        if left_hashes.eq(right.pieces(field).iter().map(Content::hash)) {
            return false;
        }
        match (left_run.whole_text(left, field), right_run.whole_text(right, field)) {
            (Some(left), Some(right)) => left != right,
            _ => false,
        }
    };
    if left.kind() == Kind::Request {
        if differ(Field::Reply) { Difference::Output } else { Difference::None }
    } else if differ(given(left)) {
        Difference::Input
    } else if left.status() != right.status() {
        Difference::Outcome
    } else if differ(Field::Output) {
        Difference::Output
    } else {
        Difference::None
    }
}

fn is_own_reply(node: NodeRef<'_>) -> bool {
    node.kind() == Kind::Request
        && !node.is_side_call()
        && !node.pieces(Field::Reply).is_empty()
        && node.parent().is_some_and(|parent| parent.kind() == Kind::Turn)
}

fn given(node: NodeRef<'_>) -> Field {
    if node.kind() == Kind::Tool { Field::Input } else { Field::Prompt }
}

/// Two agents have two names for a shell, so its class stands for a tool, unless that covers very
/// different ones.
fn tool(node: NodeRef<'_>) -> &str {
    if node.kind() != Kind::Tool {
        return "";
    }
    match node.entity().class() {
        None | Some(ToolClass::Mcp | ToolClass::Subagent | ToolClass::Search) => node.get().name(),
        Some(class) => class.name(),
    }
}

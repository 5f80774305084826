//! What a row says of a node beyond its label. It takes the node's whole texts, which are on the
//! disk, so it is worked out only for rows in view.

use spanwatch_model::tool_input::{LineCounts, Operation, ToolInput};
use spanwatch_model::{BodyStore, Content, Field, Kind, NodeRef, Note, Session, Status, ToolClass};

use super::{call, output, prose};
use crate::{difference, figures, text};

/// A longer command says less at a glance than the agent's description of it.
const LONGEST_COMMAND: usize = 48;
const LONGEST_SUBJECT: usize = 300;
/// A larger text is read only for the sake of a failure.
const LARGEST_TEXT: u32 = 2 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gist {
    /// In place of the label's text, which may have been cut.
    pub subject: Option<String>,
    /// The agent's own words for a command that is hard to read.
    pub description: Option<String>,
    pub lines: Option<LineCounts>,
    /// What came of it: an error, a count or an answer.
    pub result: Option<String>,
}

impl Gist {
    /// Whether [`Gist::of`] could have anything to say.
    pub fn is_possible(node: NodeRef<'_>) -> bool {
        matches!(node.kind(), Kind::Tool | Kind::Subagent | Kind::Other) || node.is_problem()
    }

    /// A text that cannot be read back leaves its part out. The node's detail says why.
    pub fn of(
        node: NodeRef<'_>,
        session: &Session,
        bodies: &dyn BodyStore,
        parse: impl Fn(Option<ToolClass>, &str) -> ToolInput,
    ) -> Gist {
        let mut gist = Gist::default();
        let mut class = node.class();
        if node.kind() == Kind::Tool
            && let Some(piece) = node.pieces(Field::Input).first()
            && piece.gap().is_none()
            && !is_large(piece)
            && let Ok(arguments) = bodies.text(piece)
        {
            let input = parse(class, &arguments);
            gist.read_input(&input, node, session);
            if class.is_none() && is_script(&input) {
                class = Some(ToolClass::Shell);
            }
        }
        if let Some(task) = session.task_changed_by(node) {
            let change = node.preview(Field::Input).unwrap_or_default();
            gist.subject = Some(text::line(&format!("{change}: {task}")));
        }
        if node.status() == Status::Failed {
            gist.lines = None;
            gist.result = error(node, bodies);
        } else if node.status() == Status::Rejected {
            gist.lines = None;
        } else if node.kind() == Kind::Subagent {
            gist.result = answer(node, bodies);
        } else if node.starts_background_shell() {
            gist.result = Some("in the background".to_owned());
        } else if node.status() == Status::Completed {
            gist.result = result(node, class, bodies);
        }
        gist
    }

    fn read_input(&mut self, input: &ToolInput, call: NodeRef<'_>, session: &Session) {
        let shortened = |words: &str| {
            let words = call::shortened(words, call.class(), session);
            text::fit(&words, LONGEST_SUBJECT).into_owned()
        };
        if !input.changed_files.is_empty() {
            let files = &input.changed_files;
            let paths: Vec<String> = files.iter().map(|file| shortened(&file.path)).collect();
            let names: Vec<&str> =
                paths.iter().filter_map(|path| path.rsplit('/').next()).collect();
            self.subject =
                Some(if let [only] = &paths[..] { only.clone() } else { names.join(", ") });
            self.lines = files.iter().map(difference::line_counts).sum();
            return;
        }
        match &input.operation {
            // A list of words is not a command line, and its preview has them joined.
            Operation::Shell { command, .. } if !command.starts_with("[\"") => {
                let command = shortened(command);
                if text::width(&command) > LONGEST_COMMAND {
                    self.description = input.description().map(text::line);
                }
                self.subject = Some(command);
            }
            Operation::Read => self.subject = input.path.as_deref().map(shortened),
            Operation::Plan(plan) => {
                self.subject = plan.lines().find(|line| !line.trim().is_empty()).map(prose)
            }
            _ => {}
        }
    }
}

/// The request with which a turn or a subagent gave its result.
pub fn last_reply(agent: NodeRef<'_>) -> Option<NodeRef<'_>> {
    let is_reply = |child: &NodeRef<'_>| child.kind() == Kind::Request && !child.is_side_call();
    agent.children_backwards().find(is_reply).filter(|reply| !reply.has_children())
}

/// Code prints as a command does, so its first line is no summary of the rest.
fn is_script(input: &ToolInput) -> bool {
    matches!(&input.operation, Operation::Text(code) if code.contains('('))
}

fn error(node: NodeRef<'_>, bodies: &dyn BodyStore) -> Option<String> {
    let mut texts = Vec::new();
    for field in [Field::Output, Field::Error] {
        texts.extend(printed(node, field, bodies));
    }
    let exit = || Some(format!("exit code {}", node.entity().note("exit code".into())?));
    output::telling_line(&texts.join("\n")).map(|line| output::without_folder(&line)).or_else(exit)
}

fn answer(subagent: NodeRef<'_>, bodies: &dyn BodyStore) -> Option<String> {
    if subagent.is_open() || subagent.provenance().goes_on {
        return None;
    }
    let mut places = vec![(last_reply(subagent), Field::Reply), (Some(subagent), Field::Output)];
    // The call of one that runs in the background only says that it has started.
    if !subagent.outlives_parent() {
        places.push((subagent.call(), Field::Output));
    }
    let said = places.into_iter().find_map(|(node, field)| printed(node?, field, bodies))?;
    output::of_anything(&said)
}

fn result(node: NodeRef<'_>, class: Option<ToolClass>, bodies: &dyn BodyStore) -> Option<String> {
    use ToolClass::{FileEdit, FileRead, FileWrite, Question, Search, Shell, Subagent, Todo};
    // An embedding's result is only numbers.
    let is_step = node.kind() == Kind::Other
        && matches!(node.entity().note(Note::Category), None | Some("embed"));
    if is_step || matches!(class, Some(FileRead | FileEdit | FileWrite | Todo)) {
        return None;
    }
    let pieces = node.pieces(Field::Output);
    if let Some(size) = pieces.iter().find(|piece| is_large(piece)).and_then(Content::size) {
        return Some(figures::bytes(size.get().into()));
    }
    // A count of lines that were cut short would be too low.
    if pieces.is_empty() || node.gap(Field::Output).is_some() {
        return None;
    }
    let text = printed(node, Field::Output, bodies)?;
    match class {
        Some(Shell) => output::of_command(&text),
        Some(Search) => Some(output::of_search(&text)),
        Some(Question) => output::of_question(&text),
        Some(Subagent) if node.children().any(|child| child.kind() == Kind::Subagent) => None,
        _ => output::of_anything(&text),
    }
}

/// None if the node has no such text, or it cannot be read back.
fn printed(node: NodeRef<'_>, field: Field, bodies: &dyn BodyStore) -> Option<String> {
    let mut texts = Vec::new();
    for piece in node.pieces(field).iter().filter(|piece| !piece.is_withheld()) {
        let whole = bodies.text(piece).ok()?;
        texts.push(output::printed(&whole, piece.preview()).into_owned());
    }
    if texts.is_empty() { None } else { Some(texts.join("\n").trim_start_matches('\n').to_owned()) }
}

fn is_large(piece: &Content) -> bool {
    piece.size().is_some_and(|size| size.get() > LARGEST_TEXT)
}

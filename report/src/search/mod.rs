//! What `search` finds in one session: the nodes whose text matches, or the calls that read or
//! changed a file.

mod file;
mod lines;
mod listing;
mod values;

use std::collections::HashSet;

use spanwatch_model::query::Search;
use spanwatch_model::tool_input::ToolInput;
use spanwatch_model::{BodyStore, Field, Key, Kind, NodeRef, Session, Time, ToolClass};

pub use self::file::WantedFile;
pub use self::listing::{Emphasis, Listing};
pub use self::values::ArgumentValues;
use crate::events::Masking;
use crate::label;
use crate::period::Period;

/// With both a pattern and a file, a call has to satisfy both.
pub struct Query {
    pub pattern: Option<Search>,
    pub file: Option<WantedFile>,
    pub period: Period,
    pub parse_input: fn(Option<ToolClass>, &str) -> ToolInput,
}

/// A node that was found. Its texts are masked already.
pub struct Hit {
    pub node: Key,
    pub time: Time,
    pub kind: Kind,
    pub id: Option<String>,
    pub name: String,
    /// None if it was found by its name.
    pub field: Option<Field>,
    /// The first line that matches, or else the file's path.
    pub text: String,
}

/// What has been found in a session so far.
#[derive(Default)]
struct Found {
    hits: Vec<Hit>,
    nodes: HashSet<Key>,
    /// Every request repeats its system prompt, which is listed once.
    system_prompts: HashSet<u64>,
}

struct Line {
    field: Option<Field>,
    text: String,
}

impl Query {
    /// Newest first. What a fork inherited is found in the session that it came from.
    pub fn hits(
        &self,
        session: &Session,
        bodies: &dyn BodyStore,
        masking: Masking<'_>,
    ) -> Vec<Hit> {
        let mut found = Found::default();
        for node in session.nodes() {
            if node.is_copy() || !self.period.contains(node.start()) || found.has_call_of(node) {
                continue;
            }
            let mut line = None;
            if let Some(file) = &self.file {
                let Some(path) = self.path_in(node, file, session, bodies) else { continue };
                line = Some(Line { field: Some(Field::Input), text: masking.name(&path) });
            }
            if let Some(pattern) = &self.pattern {
                line = found.line_in(node, pattern, bodies, masking);
            }
            if let Some(line) = line {
                found.add(node, line, masking);
            }
        }
        found.hits.sort_by_key(|hit| hit.time);
        found.hits.reverse();
        found.hits
    }

    /// The path by which a call names the file.
    fn path_in(
        &self,
        call: NodeRef<'_>,
        file: &WantedFile,
        session: &Session,
        bodies: &dyn BodyStore,
    ) -> Option<String> {
        use ToolClass::{FileEdit, FileRead, FileWrite};
        let class = call.class();
        if call.kind() != Kind::Tool || !matches!(class, Some(FileRead | FileEdit | FileWrite)) {
            return None;
        }
        let arguments = bodies.text(call.pieces(Field::Input).first()?).ok()?;
        let input = (self.parse_input)(class, &arguments);
        let changed = input.changed_files.into_iter().map(|changed| changed.path);
        changed.chain(input.path).find(|path| file.is(path, session.about.cwd.get()))
    }
}

impl Hit {
    /// The tool's name, or which part of the conversation it is in.
    pub fn speaker(&self) -> &str {
        match (self.kind, self.field) {
            (Kind::Turn | Kind::Prompt | Kind::Request, Some(field)) => label::field_name(field),
            _ if self.name.is_empty() => self.kind.name(),
            _ => self.name.strip_prefix("mcp__").unwrap_or(&self.name),
        }
    }
}

impl Found {
    /// A wait and an execution repeat the texts of their call.
    fn has_call_of(&self, node: NodeRef<'_>) -> bool {
        matches!(node.kind(), Kind::Wait | Kind::Execution)
            && node.call().is_some_and(|call| self.nodes.contains(&call.key()))
    }

    fn line_in(
        &mut self,
        node: NodeRef<'_>,
        pattern: &Search,
        bodies: &dyn BodyStore,
        masking: Masking<'_>,
    ) -> Option<Line> {
        for field in Field::ALL.into_iter().filter(|field| !field.is_only_in_request()) {
            for piece in node.get().pieces(field) {
                if matches!(field, Field::System | Field::Context)
                    && !self.system_prompts.insert(piece.hash())
                {
                    continue;
                }
                let whole = bodies.text(piece).unwrap_or_else(|_| piece.preview().to_owned());
                if let Some(text) = lines::first_match(&whole, field, pattern, masking) {
                    return Some(Line { field: Some(field), text });
                }
            }
        }
        // A request is named after its model, which would match in every turn.
        if node.kind() != Kind::Request && pattern.regex().is_match(node.name()) {
            return Some(Line { field: None, text: masking.name(node.name()) });
        }
        None
    }

    fn add(&mut self, node: NodeRef<'_>, line: Line, masking: Masking<'_>) {
        self.nodes.insert(node.key());
        self.hits.push(Hit {
            node: node.key(),
            time: node.start(),
            kind: node.kind(),
            id: node.entity().id().map(|id| masking.name(id)),
            name: masking.name(node.name()),
            field: line.field,
            text: line.text,
        });
    }
}

//! A script as the plain list of commands that a permission rule is checked against.

use std::collections::BTreeSet;
use std::time::Instant;

use tree_sitter::Node;

use super::syntax::{syntax_tree, text, words};

/// `make 2>&1 | tail -5` is the commands `make` and `tail -5`, and [`Syntax::QuietRedirect`].
pub struct Sequence {
    /// Each one's program and arguments, without quotes.
    pub commands: Vec<Vec<String>>,
    /// All that it has besides words, quotes, `&&`, `||`, `;` and `|`.
    pub syntax: BTreeSet<Syntax>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Syntax {
    /// A loop, group, substitution, background job, brace or backslash, or text that does not parse.
    Structure,
    /// One is set or used.
    Variable,
    FileRedirect,
    /// To another stream, or to `/dev/null`.
    QuietRedirect,
    /// A glob or `~`.
    Pattern,
    /// A here-document whose delimiter is quoted, even inside `"$(cat …)"`.
    QuotedText,
    Comment,
}

impl Sequence {
    pub fn parse(source: &str) -> Sequence {
        let mut sequence = Sequence { commands: Vec::new(), syntax: BTreeSet::new() };
        let tree = syntax_tree(source, Instant::now());
        let Some(tree) = tree.filter(|tree| !tree.root_node().has_error()) else {
            sequence.syntax.insert(Syntax::Structure);
            return sequence;
        };
        let mut unvisited = vec![tree.root_node()];
        while let Some(node) = unvisited.pop() {
            if node.kind() == "command" {
                sequence.commands.push(words(node, source));
            }
            let syntax = syntax_of(node, source);
            sequence.syntax.extend(syntax);
            if node.kind() != "command_substitution" || syntax != Some(Syntax::QuotedText) {
                let children: Vec<Node<'_>> = node.children(&mut node.walk()).collect();
                unvisited.extend(children.into_iter().rev());
            }
        }
        sequence
    }
}

fn syntax_of(node: Node<'_>, source: &str) -> Option<Syntax> {
    let written = || text(node, source);
    match node.kind() {
        "&" | "|&" => Some(Syntax::Structure),
        _ if !node.is_named() => None,
        "word" if written().contains(['`', '$', '\n', '{', '\\']) => Some(Syntax::Structure),
        "word" if written().contains(['*', '?', '[', '~']) => Some(Syntax::Pattern),
        "program"
        | "list"
        | "pipeline"
        | "redirected_statement"
        | "command"
        | "command_name"
        | "word"
        | "number"
        | "string"
        | "string_content"
        | "raw_string"
        | "concatenation"
        | "file_descriptor"
        | "heredoc_redirect"
        | "heredoc_body"
        | "heredoc_end" => None,
        "variable_assignment"
        | "variable_name"
        | "special_variable_name"
        | "simple_expansion"
        | "expansion"
        | "subscript"
        | "declaration_command" => Some(Syntax::Variable),
        "comment" => Some(Syntax::Comment),
        "file_redirect" => Some(redirect(node, source)),
        "heredoc_start" if written().contains(['\'', '"']) => Some(Syntax::QuotedText),
        "command_substitution" if is_quoted_text(written()) => Some(Syntax::QuotedText),
        _ => Some(Syntax::Structure),
    }
}

fn redirect(node: Node<'_>, source: &str) -> Syntax {
    let destinations: Vec<Node<'_>> =
        node.children_by_field_name("destination", &mut node.walk()).collect();
    // The parser files later arguments of the command here too.
    let [destination] = destinations[..] else { return Syntax::Structure };
    let is_stream = destination.kind() == "number" && text(node, source).contains(">&");
    if is_stream || text(destination, source) == "/dev/null" {
        Syntax::QuietRedirect
    } else {
        Syntax::FileRedirect
    }
}

/// Whether it is `$(cat <<'EOF' … EOF)` and no more, which is how agents write a long argument.
fn is_quoted_text(substitution: &str) -> bool {
    let Some((delimiter, rest)) =
        substitution.strip_prefix("$(cat <<'").and_then(|rest| rest.split_once("'\n"))
    else {
        return false;
    };
    rest.split_once(&format!("\n{delimiter}\n")).is_some_and(|(_, after)| after.trim() == ")")
}

//! A script's syntax tree, and the words of its commands.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

/// An agent may wait meanwhile. A script that takes longer counts as unclear.
pub const TIME_LIMIT: Duration = Duration::from_millis(500);

/// None if it takes too long, as recovering from many errors can.
pub fn syntax_tree(source: &str, started: Instant) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let mut read = |offset: usize, _| source.as_bytes().get(offset..).unwrap_or_default();
    let mut check_time = |_: &ParseState| {
        if started.elapsed() > TIME_LIMIT {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    parser.parse_with_options(
        &mut read,
        None,
        Some(ParseOptions::new().progress_callback(&mut check_time)),
    )
}

pub fn text<'a>(node: Node<'_>, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

/// A command's program and arguments, without its assignments and redirects.
pub fn words(command: Node<'_>, source: &str) -> Vec<String> {
    let mut cursor = command.walk();
    let name = command.child_by_field_name("name");
    let arguments = command.children_by_field_name("argument", &mut cursor);
    name.into_iter().chain(arguments).map(|word| unquoted(word, source)).collect()
}

pub fn unquoted(word: Node<'_>, source: &str) -> String {
    let mut written = text(word, source);
    // shlex does not know `$'x'`. One with escapes keeps its `$`, which makes a script unclear.
    if word.kind() == "ansi_c_string" && !written.contains('\\') {
        written = written.trim_start_matches('$');
    }
    shlex::split(written).map_or_else(|| written.to_owned(), |parts| parts.join(" "))
}

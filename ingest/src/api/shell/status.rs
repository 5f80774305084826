//! Which command gives a script its exit status.

use std::time::Instant;

use tree_sitter::Node;

use super::syntax::{syntax_tree, text, words};

/// Whether a program's next argument is a script.
pub fn takes_script(program: &str, flag: &str) -> bool {
    program.ends_with("sh") && matches!(flag, "-c" | "-lc")
}

/// The words of the command whose status a script ends with. None if the text cannot tell: only a
/// `cd` may come before an `&&`, since any other command could be the one that failed.
pub fn last_command(source: &str) -> Option<Vec<String>> {
    let tree = syntax_tree(source, Instant::now())?;
    let mut node = tree.root_node();
    if node.has_error() {
        return None;
    }
    loop {
        node = match node.kind() {
            "command" => break,
            "redirected_statement" => node.child_by_field_name("body")?,
            "list" if may_stop_early(node, source) => return None,
            "program" | "list" | "pipeline" => {
                let mut cursor = node.walk();
                node.named_children(&mut cursor).filter(|child| child.kind() != "comment").last()?
            }
            _ => return None,
        };
    }
    match &words(node, source)[..] {
        [program, flag, script] if takes_script(program, flag) && script.len() < source.len() => {
            last_command(script)
        }
        words => Some(words.to_vec()),
    }
}

fn may_stop_early(list: Node<'_>, source: &str) -> bool {
    let is_and = list.child(1).is_some_and(|operator| operator.kind() == "&&");
    let before = list.child(0).map_or("", |before| text(before, source));
    is_and && !before.split("&&").all(|step| step.trim_start().starts_with("cd "))
}

//! What is still wrong: the failures of the latest turn that nothing later has made good.
//!
//! ```text
//! ✗ pytest -x tests/cart.py        made good by the next call
//! ✓ pytest
//! ✗ Edit tax.py                    one failure, however often it is tried
//! ✗ Edit tax.py
//! ```

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::fact::{Field, Kind, ToolClass};
use crate::session::Session;
use crate::tree::{NodeRef, Status, Turn};

impl Session {
    /// In the latest turn in which the agent did anything, or in its last two parts.
    pub fn unresolved_failures(&self) -> usize {
        let has_acted = |turn: &Arc<Turn>| turn.rollup.acts > 0 && !turn.is_bare_command();
        let Some(latest) = self.turns.iter().rposition(has_acted) else { return 0 };
        let turn = &self.turns[latest];
        turn.unresolved_failures(turn.is_continued().then(|| &*self.turns[latest - 1]))
    }
}

/// A subagent answers for its own work, so only its end counts.
pub(super) fn in_parts(before: Option<&Turn>, turn: &Turn) -> usize {
    let parts = || before.into_iter().chain([turn]);
    let may_have_failed = |part: &Turn| {
        let totals = part.totals();
        totals.failed_calls + totals.llm_errors + totals.subagents > 0
    };
    if !parts().any(may_have_failed) {
        return 0;
    }
    let mut failed: BTreeSet<Vec<&str>> = BTreeSet::new();
    for (agent, node) in parts().flat_map(Turn::nodes_by_agent) {
        if agent.index != 0 || node.is_copy() {
            continue;
        }
        let Some(aim) = aim(node) else { continue };
        if node.status() == Status::Completed {
            let from_aim = failed.range(aim.clone()..);
            let covered: Vec<_> = from_aim.take_while(|it| it.starts_with(&aim)).cloned().collect();
            for made_good in covered {
                failed.remove(&made_good);
            }
        } else if node.is_problem() && node.status() == Status::Failed {
            failed.insert(aim);
        }
    }
    failed.len()
}

/// What a node tried, from the general to the particular. All requests try the same.
fn aim(node: NodeRef<'_>) -> Option<Vec<&str>> {
    let own = node.get();
    match node.kind() {
        Kind::Request if !node.is_side_call() => Some(vec![Kind::Request.name()]),
        Kind::Subagent => Some(vec![own.name(), own.preview(Field::Prompt).unwrap_or_default()]),
        Kind::Tool if node.is_innermost_call() => {
            let input = own.preview(Field::Input).unwrap_or_default();
            let mut aim = vec![own.name()];
            if node.class() == Some(ToolClass::Shell) {
                aim.extend(operands(input));
            } else {
                aim.push(input);
            }
            Some(aim)
        }
        _ => None,
    }
}

/// A command's words up to its first pipe, without options and redirections.
fn operands(command: &str) -> impl Iterator<Item = &str> {
    let words = command.split_whitespace().take_while(|word| *word != "|");
    words.filter(|word| !word.starts_with('-') && !word.contains('>'))
}

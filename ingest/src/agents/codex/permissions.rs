//! Codex's rules, which allow a command by its first words.
//!
//! Seen in 0.177: a script is split only if it has nothing but plain words and quotes, and a command
//! that leaves the sandbox needs a rule for every part, even for `cd` or `tail`.

use std::path::Path;

use spanwatch_model::permissions::{NoRule, Reach, Rule};
use spanwatch_model::{Channel, NodeRef, Status};

use crate::api::permissions::commands::{self, Scope};
use crate::api::permissions::{Action, Permissions};

pub struct CodexPermissions;

impl Permissions for CodexPermissions {
    fn place(&self) -> &'static str {
        "Add to ~/.codex/rules/default.rules, and start Codex again. What a rule allows runs outside \
         the sandbox."
    }

    fn rules(&self, action: &Action, _: Option<&Path>) -> Result<Vec<Rule>, NoRule> {
        let Action::Run { sequence, .. } = action else { return Err(NoRule::NoSuchRule) };
        commands::check(sequence, &[])?;
        sequence.commands.iter().map(|command| rule(command)).collect()
    }

    /// A rollout has neither the request nor the decision.
    fn is_inferred(&self, wait: NodeRef<'_>) -> bool {
        let mut facts = wait.get().entity().facts().iter();
        wait.status() != Status::Rejected && facts.all(|fact| fact.channel() == Channel::Transcript)
    }
}

fn rule(command: &[String]) -> Result<Rule, NoRule> {
    let Scope { words, reach } = commands::scope(command)?;
    // Every rule is a prefix, so one for exactly `git push origin` would allow `--delete` after it.
    if reach == Reach::Exact {
        return Err(NoRule::TooParticular);
    }
    let pattern: Vec<String> = words.iter().map(|word| format!("\"{word}\"")).collect();
    let text = format!(r#"prefix_rule(pattern=[{}], decision="allow")"#, pattern.join(", "));
    Ok(Scope { words, reach }.rule(text))
}

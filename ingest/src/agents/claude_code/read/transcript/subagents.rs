//! Whose line it is: the session's own, a subagent's, or that of a call outside the conversation.

use rustc_hash::FxHashMap;
use spanwatch_model::{Fact, Hint, Key, Kind, Role};

use super::line::{DIALECT, Line};
use crate::agents::claude_code::read::message::Context;
use crate::agents::claude_code::read::nodes::key_of;
use crate::api::{Origin, Sink};

/// Some versions give a side call a subagent's file, with an id such as `acompact-f46190`.
const SIDE_CALLS: [(&str, &str); 3] = [
    ("acompact-", "compact"),
    ("aprompt_suggestion-", "prompt suggestion"),
    ("aside_question-", "side question"),
];

#[derive(Default)]
pub struct Subagents {
    /// The one that was last announced.
    announced: Option<Key>,
    /// The oldest versions write subagents' lines among the session's, with no id. This has the
    /// subagent of each such line of the turn.
    by_line: FxHashMap<Key, Key>,
}

impl Subagents {
    pub fn begin_turn(&mut self) {
        self.by_line.clear();
    }

    /// The subagent that a line belongs to.
    pub fn of(
        &mut self,
        line: &Line<'_>,
        origin: &Origin,
        context: Context,
        out: &mut Sink<'_>,
    ) -> Option<Key> {
        let key = match (line.agent_id.str(), line.is_sidechain.bool()) {
            (Some(id), Some(true) | None) => Key::new(Role::Agent, id.as_bytes()),
            (None, Some(true)) => self.of_inline(line)?,
            _ => return None,
        };
        // Its file can open with copies of earlier context, which keep their times.
        let is_context = line.kind.is("attachment") || line.is_meta.is_true();
        if self.announced != Some(key) && !is_context {
            self.announced = Some(key);
            let agent = Fact::new(Kind::Subagent, &DIALECT, key)
                .with_id(line.agent_id.text())
                .starting(context.at)
                .timed(context.precision);
            let agent = match workflow_of(origin) {
                Some(workflow) => agent.under(workflow),
                // 2.0 also writes such files for warm-up requests, which no call started.
                None => agent.hint(Hint::MaybeWarmUp),
            };
            out.mention(context.session, agent);
        }
        Some(key)
    }

    /// A line with no parent begins a subagent.
    fn of_inline(&mut self, line: &Line<'_>) -> Option<Key> {
        let own = key_of(Role::Record, line.uuid)?;
        let agent = match key_of(Role::Record, line.parent_uuid) {
            Some(parent) => self.by_line.get(&parent).copied().or(self.announced),
            None => None,
        };
        let agent = agent.unwrap_or(own.as_role(Role::Agent));
        self.by_line.insert(own, agent);
        Some(agent)
    }
}

/// What the side call was for, if the line is one's.
pub fn side_call(line: &Line<'_>) -> Option<&'static str> {
    let id = line.agent_id.str()?;
    SIDE_CALLS.iter().find(|(start, _)| id.starts_with(start)).map(|(_, purpose)| *purpose)
}

/// A workflow keeps its subagents' files in `workflows/<run id>`.
fn workflow_of(origin: &Origin) -> Option<Key> {
    let folder = origin
        .folder()
        .filter(|folder| folder.parent().is_some_and(|above| above.ends_with("workflows")))?;
    Some(Key::new(Role::Agent, folder.file_name()?.as_encoded_bytes()))
}

//! The subagents that a thread starts. Each has a rollout of its own.

use spanwatch_model::{Key, Observation, Outcome};

use super::context::{Context, DIALECT};
use crate::agents::codex::read::home;
use crate::agents::codex::read::nodes::{session_key, subagent};
use crate::api::{Origin, Sink};

/// How many times a subagent's file is looked for. It can appear a moment after the call that
/// starts it.
const SEARCHES: u8 = 4;

#[derive(Default)]
pub struct Subagents {
    /// Those whose files have not been found.
    sought: Vec<Sought>,
}

struct Sought {
    thread: String,
    searches: u8,
}

impl Subagents {
    pub fn started(
        &mut self,
        thread: &str,
        call: Key,
        origin: &Origin,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        let agent = subagent(&DIALECT, thread).under(call).under(context.parent);
        out.observe(context.session, Observation::SameSession(session_key(thread)));
        out.fact(context.session, agent.starting(context.at).start_estimated());
        self.sought.push(Sought { thread: thread.into(), searches: 0 });
        self.look_for_files(origin, out);
    }

    pub fn look_for_files(&mut self, origin: &Origin, out: &mut Sink<'_>) {
        for mut sought in std::mem::take(&mut self.sought) {
            let Some(own) = &origin.path else { return };
            sought.searches += 1;
            if let Some(rollout) = home::find_rollout(&sought.thread, own) {
                out.follow(rollout);
            } else if sought.searches < SEARCHES {
                self.sought.push(sought);
            }
        }
    }
}

pub fn completed(thread: &str, context: Context, out: &mut Sink<'_>) {
    let agent = subagent(&DIALECT, thread).until(context.at).end_estimated();
    out.mention(context.session, agent.ended(Outcome::Completed));
}

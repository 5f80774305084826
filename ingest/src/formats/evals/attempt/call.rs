//! A call, with all that has been found to belong to it.

use spanwatch_model::{Outcome, ToolClass};

use super::attempt_log::{StepId, Subject};

pub(super) struct Call<'a> {
    pub id: &'a str,
    pub name: &'a str,
    /// As the framework has it.
    pub class: Option<ToolClass>,
    pub starts_subagent: bool,
    pub made_at: StepId,
    pub was_asked_about: bool,
    pub result: Option<CallResult>,
    pub span: Option<usize>,
    /// Its span has another id, or none.
    pub is_span_guessed: bool,
}

#[derive(Clone, Copy)]
pub(super) struct CallResult {
    pub round: usize,
    pub outcome: Outcome,
}

impl Call<'_> {
    pub fn was_refused(&self) -> bool {
        self.result.is_some_and(|result| result.outcome == Outcome::Rejected)
    }

    pub fn may_be(&self, subject: &Subject<'_>) -> bool {
        match subject {
            Subject::Tool(name) => self.name == name,
            Subject::Unknown => !self.starts_subagent,
            Subject::Nothing => false,
        }
    }
}

//! The waits that end one run and are answered by the next.

use spanwatch_model::{Field, Key, Kind, Outcome, Role, WaitReason};

use crate::api::Sink;
use crate::formats::run::Run;
use crate::wire::json::{Object, Raw};

pub struct Interrupt {
    id: String,
    wait: Key,
    call: Option<Key>,
}

impl Interrupt {
    pub fn open(
        interrupt: &Object<'_>,
        call: Option<Key>,
        run: &Run,
        out: &mut Sink<'_>,
    ) -> Interrupt {
        let id = interrupt.get("id").text();
        let key = run.here().as_role(Role::Wait).and(id.as_bytes());
        let reason = match &*interrupt.get("reason").text() {
            "tool_call" | "confirmation" => WaitReason::Permission,
            _ => WaitReason::Question,
        };
        let message = out.json(Field::Prompt, interrupt.get("message"));
        let wait = run.node(Kind::Wait, key).under(call).with(message).asked().waiting_for(reason);
        out.fact(run.session, wait);
        Interrupt { id: id.into(), wait: key, call }
    }

    /// Without the answer itself, a wait takes its outcome from its call.
    pub fn resume(self, answers: Raw<'_>, run: &Run, out: &mut Sink<'_>) {
        let answer =
            answers.items().into_iter().find(|answer| answer.get("interruptId").is(&self.id));
        let answer = answer.unwrap_or_default().object();
        let refused = answer.get("status").is("cancelled")
            || answer.get("payload").get("approved").bool() == Some(false);
        let payload = out.json(Field::Output, answer.get("payload"));
        let wait = run.fact(Kind::Wait, self.wait).until(run.now).with(payload);
        out.mention(run.session, wait.ended(refused.then_some(Outcome::Rejected)));
        if refused && let Some(call) = self.call {
            out.mention(run.session, run.ended(Kind::Tool, call, Outcome::Rejected));
        }
    }
}

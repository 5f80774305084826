//! `/review`. A subagent does the work in a thread of its own, and Codex copies some of its lines
//! here: the start of its turn, its prompt and the ends of its calls. Its verdict is then written as
//! if the model had replied.
//!
//! ```text
//! entered_review_mode                 turn /review
//! task_started, user_message     →      subagent review, with the verdict as its output
//! exited_review_mode, message
//! ```

use spanwatch_model::{Fact, Field, Key, Kind, Outcome, Role};

use super::Rollout;
use super::context::{Context, DIALECT};
use super::line::{Payload, parts, texts};
use super::thread::{REVIEWER, Thread};
use super::turns::{Message, OpenedBy, Review};
use crate::agents::codex::read::home;
use crate::api::Sink;

impl Rollout {
    /// `details` is the event itself, or its item.
    pub(super) fn entered_review(
        &mut self,
        event: &Payload<'_>,
        details: &Payload<'_>,
        mut context: Context,
        out: &mut Sink<'_>,
    ) {
        let id = event.turn_id.text();
        let has_turn = self.turn.is_some_and(|turn| turn.takes_prompts() && !turn.prompted);
        if !has_turn || !id.is_empty() {
            context = self.begin_turn(&id, OpenedBy::Prompt, context, out);
        }
        let typed = format!("/review {}", details.user_facing_hint.text());
        self.command(typed.trim_end(), context, out);
        let Some(turn) = &mut self.turn else { return };
        turn.review = Some(Review::Entered);
        self.messages.push(Message::Opened(turn.key));
        let reviewer = reviewer_in(turn.key).named(REVIEWER).under(context.parent);
        out.fact(context.session, reviewer.starting(context.at));
    }

    /// Returns whether a `task_started` is the reviewer's. Its turn's id is all that the two
    /// rollouts share.
    pub(super) fn reviewer_started(
        &mut self,
        id: &str,
        context: Context,
        out: &mut Sink<'_>,
    ) -> bool {
        let Some(turn) = &mut self.turn else { return false };
        if turn.review != Some(Review::Entered) {
            return false;
        }
        turn.review = Some(Review::Running);
        out.mention(context.session, reviewer_in(turn.key).also(key_by_turn(id)));
        true
    }

    /// The other side of [`Rollout::reviewer_started`], in the reviewer's own rollout.
    pub(super) fn name_reviewer(&self, id: &str, context: Context, out: &mut Sink<'_>) {
        if self.thread.as_ref().is_some_and(Thread::is_reviewer)
            && let Some(agent) = context.owner()
        {
            out.mention(context.session, agent.also(key_by_turn(id)));
        }
    }

    /// The subagent whose lines are being copied.
    pub(super) fn reviewer(&self) -> Option<Key> {
        let turn = self.turn?;
        let is_working = turn.review.is_some_and(|review| review != Review::Over);
        is_working.then(|| reviewer_in(turn.key).key())
    }

    /// No message of the conversation is written during a review, so one shows that it is over even
    /// if Codex was killed.
    pub(super) fn leave_review(&mut self) {
        if let Some(turn) = &mut self.turn
            && turn.review.is_some()
        {
            turn.review = Some(Review::Over);
        }
    }

    pub(super) fn exited_review(
        &mut self,
        details: &Payload<'_>,
        context: Context,
        out: &mut Sink<'_>,
    ) {
        let Some(turn) = self.turn.filter(|turn| turn.review.is_some()) else { return };
        self.leave_review();
        let has_verdict = details.review_output.exists();
        let outcome = if has_verdict { Outcome::Completed } else { Outcome::Unfinished };
        out.fact(context.session, reviewer_in(turn.key).until(context.at).ended(outcome));
        self.follow_reviewer(context, out);
        self.end_turn(outcome, context, out);
    }

    /// Returns whether a message with the `assistant` role is a verdict, which no request brought.
    pub(super) fn verdict(
        &self,
        message: &Payload<'_>,
        context: Context,
        out: &mut Sink<'_>,
    ) -> bool {
        let Some(turn) = self.turn.filter(|turn| turn.review.is_some()) else { return false };
        let verdict = texts(Field::Output, &parts(message.content), out);
        out.mention(context.session, reviewer_in(turn.key).with(verdict));
        true
    }

    /// No line names the reviewer's thread, but its rollout is begun with the review.
    fn follow_reviewer(&self, context: Context, out: &mut Sink<'_>) {
        let (Some(path), Some(entered)) = (&self.origin.path, self.requests.ready()) else {
            return;
        };
        for rollout in home::rollouts_begun_near(entered, path) {
            let thread = Thread::of_file(&rollout);
            if thread.is_some_and(|it| it.is_reviewer() && it.is_child_of(context.session)) {
                out.follow(rollout);
            }
        }
    }
}

fn reviewer_in(turn: Key) -> Fact {
    Fact::new(Kind::Subagent, &DIALECT, turn.as_role(Role::Agent).and(REVIEWER))
}

fn key_by_turn(id: &str) -> Option<Key> {
    if id.is_empty() { None } else { Some(Key::new(Role::Agent, id)) }
}

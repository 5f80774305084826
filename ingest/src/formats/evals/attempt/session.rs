//! What is said of an attempt's session as a whole.

use std::sync::Arc;

use spanwatch_model::{
    About, Channel, Evaluation, Field, Key, Observation, Rank, Ranked, Remedy, Report, Role,
    SessionGap, Time, Usage,
};

use crate::api::Sink;

/// Gives an attempt's session its judgement and totals, and says that nothing more will happen in
/// it.
pub fn conclude(
    evaluation: Evaluation,
    mut about: About,
    llm_requests: Option<u64>,
    out: &mut Sink<'_>,
) {
    let attempt = &evaluation.attempt;
    let session = attempt.session;
    if attempt.usage != Usage::default() || llm_requests.is_some() {
        let report = Report {
            key: session.as_role(Role::Record),
            channel: Channel::Results,
            at: attempt.started.zip(attempt.duration).map(|(started, took)| started + took),
            usage: attempt.usage,
            llm_requests,
        };
        out.report(session, report);
    }
    about.title = Ranked::new(Rank::Imposed, attempt.label());
    about.eval = Some(Arc::new(evaluation));
    out.about(session, about);
    out.observe(session, Observation::Over(Time::MAX));
}

/// Notes something that an attempt lacks as a whole.
pub fn report_gap(session: Key, field: Field, remedy: &'static Remedy, out: &mut Sink<'_>) {
    out.observe(session, Observation::Gap(SessionGap { field, remedy, key: session }));
}

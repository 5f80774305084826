//! The lines that are about a session as a whole: its title, its context, and its end.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use spanwatch_model::{About, Hint, Key, Observation, Rank, Ranked, Time};

use super::line::{DIALECT, Line};
use crate::agents::claude_code::read::message::Context;
use crate::agents::claude_code::read::nodes::Compaction;
use crate::api::Sink;

pub fn title(line: &Line<'_>, session: Key, out: &mut Sink<'_>) {
    let title = line.custom_title.or(line.ai_title).or(line.summary).str();
    let rank = if line.custom_title.exists() {
        Rank::Chosen(out.offset())
    } else {
        Rank::Latest(out.offset())
    };
    out.about(session, About { title: Ranked::new(rank, title), ..About::default() });
}

pub fn compacted(line: &Line<'_>, key: Key, context: Context, out: &mut Sink<'_>) {
    let details = line.compact_metadata.object();
    let trigger = details.get("trigger").text();
    let compaction = Compaction {
        trigger: &trigger,
        tokens_before: details.get("preTokens").u64(),
        tokens_after: details.get("postTokens").u64(),
    };
    // `/compact` writes its own line after the boundary, so that one is placed by time.
    let parent = if trigger == "manual" { None } else { context.parent };
    let compaction = compaction.fact(&DIALECT, key).under(parent).until(context.at);
    let compaction = match details.get("durationMs").u64() {
        Some(took) => compaction.starting(context.at.map(|end| end - Duration::from_millis(took))),
        None => {
            // It has to sort before the request that begins as it ends.
            let start = context.at.map(|end| end - Duration::from_nanos(1));
            compaction.starting(start).start_estimated().hint(Hint::DatedByReply)
        }
    };
    out.fact(context.session, compaction);
}

/// No field has the context window, but what `/context` printed does: `48.5k / 400k (12%)`.
pub fn command_output(text: &str, session: Key, out: &mut Sink<'_>) {
    static WINDOW: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"/ ?([0-9]+(?:\.[0-9]+)?)([kKmM])(?: tokens)? \([0-9]+%\)")
            .expect("the pattern is valid")
    });
    let is_output = text.starts_with("## Context Usage")
        || (text.starts_with("<local-command-stdout>") && text.contains("Context Usage"));
    if is_output
        && let Some(found) = WINDOW.captures(text)
        && let Ok(number) = found[1].parse::<f64>()
    {
        let unit = if found[2].eq_ignore_ascii_case("k") { 1e3 } else { 1e6 };
        out.about(
            session,
            About { context_window: Some((number * unit) as u32), ..About::default() },
        );
    }
}

/// A process writes its totals as it leaves a session: on exit, `/clear` or `/resume`. `latest` is
/// the time of the latest line.
pub fn left(line: &Line<'_>, latest: Option<Time>, session: Key, out: &mut Sink<'_>) {
    let length = Duration::from_millis(line.total_duration.u64().unwrap_or(0));
    let stated = line.start_time.time().map(|start| start + length);
    if let Some(at) = stated.max(latest) {
        out.observe(session, Observation::Over(at));
    }
}

//! Sentences about what came in: what was set aside, forwarded, kept or skipped.

use spanwatch_model::insight::Noise;
use spanwatch_model::{Forwarding, Keeping, Skipped};

use crate::figures::plural;
use crate::text;

pub fn noise(noise: Noise) -> String {
    let (records, programs) = (plural(noise.records, "record"), plural(noise.programs, "program"));
    format!("Set aside: {records} from {programs} with no prompt, request or call.")
}

pub fn forwarding(forwarding: &Forwarding) -> String {
    let Forwarding { to, sent, waiting, retries, refused, dropped, rejected_records } = forwarding;
    let mut line = format!(
        "Forwarding to {to}: {sent} sent, {waiting} waiting, {retries} retried, \
         {refused} refused, {dropped} dropped."
    );
    if *rejected_records > 0 {
        line += &format!(
            " The back end rejected {} of those sent.",
            plural(*rejected_records, "record")
        );
    }
    line
}

pub fn keeping(keeping: &Keeping, home: Option<&str>) -> String {
    let Some(folder) = &keeping.folder else {
        return "There is no journal: what OTLP, hooks and pipes bring goes when you quit.".into();
    };
    format!(
        "The journal keeps what OTLP, hooks and pipes bring for {}, in {}. \
         `spanwatch forget` erases it.",
        plural(keeping.days, "day"),
        text::shorten_path(folder, home)
    )
}

/// How many records were skipped, where and why.
pub fn skipped(source: &str, reason: &str, skipped: &Skipped) -> String {
    let place = skipped.first_at.map(|byte| format!(", first at byte {byte}")).unwrap_or_default();
    text::line(&format!("{}× {reason} ({source}{place})", skipped.count))
}

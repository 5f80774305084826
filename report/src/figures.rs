//! Numbers as people read them. Unknown is `?`, a guess has `≈`, and a lower bound has `≥`.

use std::time::Duration;

use jiff::tz::TimeZone;
use spanwatch_model::insight::Context;
use spanwatch_model::{Attempt, Forwarding, Skipped, Time, Tokens, Totals, Verdict};

use crate::text;

/// At most six cells wide.
pub fn duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    match seconds {
        0 => format!("{}ms", duration.as_millis()),
        1..60 => format!("{seconds}.{}s", duration.subsec_millis() / 100),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        3600..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        _ => format!("{}d{:02}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

/// A running clock, which changes once a second.
pub fn clock(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ 0..3600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        _ => self::duration(duration),
    }
}

/// At most five cells wide.
pub fn count(count: u64) -> String {
    for (size, unit) in [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")] {
        // The limits are those from which a number rounds up to 100 and to 1.0.
        let scaled = count as f64 / size;
        if scaled >= 99.95 {
            return format!("{scaled:.0}{unit}");
        }
        if scaled >= 0.9995 {
            return format!("{scaled:.1}{unit}");
        }
    }
    count.to_string()
}

/// Every digit, in groups of three.
pub fn exact(count: Option<u64>) -> String {
    let Some(digits) = count.map(|count| count.to_string()) else { return "?".into() };
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

pub fn bytes(size: u64) -> String {
    if size < 1000 {
        return format!("{size} B");
    }
    let short = count(size);
    let (number, unit) = short.split_at(short.len() - 1);
    format!("{number} {unit}B")
}

/// `context 14%`, with a gauge if there is room, or the number of tokens if the window is unknown.
pub fn context(context: Context, with_gauge: bool) -> String {
    const CELLS: usize = 5;
    let Some(percent) = context.percent() else {
        return format!("context {}", count(context.tokens));
    };
    let filled = (percent as usize * CELLS + 50) / 100;
    let gauge = if with_gauge {
        format!("{}{} ", "▰".repeat(filled), "▱".repeat(CELLS - filled))
    } else {
        String::new()
    };
    format!("context {gauge}{percent}%")
}

/// The four buckets, exactly.
pub fn tokens(tokens: &Tokens) -> String {
    let buckets = [
        (tokens.input, "in"),
        (tokens.output, "out"),
        (tokens.cache_read, "cache read"),
        (tokens.cache_write, "cache write"),
    ];
    buckets.map(|(count, name)| format!("{} {name}", exact(count))).join(" · ")
}

pub fn cost(totals: &Totals) -> String {
    dollars(totals, 2)
}

/// For tables, whose rows are often worth less than a cent.
pub fn fine_cost(totals: &Totals) -> String {
    dollars(totals, 3)
}

fn dollars(totals: &Totals, places: usize) -> String {
    let Some(usd) = totals.cost.map(|cost| cost.usd()) else { return "$?".into() };
    let least = 0.1f64.powi(places as i32);
    if totals.unpriced > 0 {
        // A lower bound of nothing says nothing.
        if usd < least {
            return "$?".into();
        }
        let rounded_down = (usd / least + 1e-6).floor() * least;
        format!("≥${rounded_down:.places$}")
    } else if usd > 0.0 && usd < least / 2.0 {
        format!("<${least:.places$}")
    } else if totals.estimated > 0 {
        format!("≈${usd:.places$}")
    } else {
        format!("${usd:.places$}")
    }
}

/// Why a cost is only a lower bound, and what to do about it.
pub fn unpriced(models: &[&str]) -> String {
    text::line(&format!(
        "No price for {}. Add rates under [prices] in the config.",
        models.join(", ")
    ))
}

pub fn verdict(verdict: Option<Verdict>) -> &'static str {
    verdict.map_or("no verdict", Verdict::name)
}

/// `2 failed, 5 passed`.
pub fn verdicts(attempts: &[Attempt]) -> String {
    if attempts.is_empty() {
        return "no attempts saved".into();
    }
    let mut parts = Vec::new();
    for verdict in Verdict::ALL.into_iter().map(Some).chain([None]) {
        let count = attempts.iter().filter(|attempt| attempt.verdict == verdict).count();
        if count > 0 {
            parts.push(format!("{count} {}", verdict.map_or("without a verdict", Verdict::name)));
        }
    }
    parts.join(", ")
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

/// `1 call`, `2 calls`.
pub fn plural(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", exact(Some(count)), if count == 1 { "" } else { "s" })
}

/// Each count with its noun, leaving out those that are zero.
pub fn plurals(counts: &[(u64, &str)]) -> Vec<String> {
    counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| plural(*count, noun))
        .collect()
}

fn instant(time: Time) -> jiff::Timestamp {
    jiff::Timestamp::from_nanosecond(time.nanos().into()).unwrap_or_default()
}

/// RFC 3339, to the millisecond.
pub fn timestamp(time: Time) -> String {
    format!("{:.3}", instant(time))
}

/// A time by the user's clock, in a `strftime` format.
pub fn local(time: Time, zone: &TimeZone, format: &str) -> String {
    instant(time).to_zoned_datetime(zone.clone()).strftime(format).to_string()
}

/// How many records were skipped, where and why.
pub fn skipped(source: &str, reason: &str, skipped: &Skipped) -> String {
    let place = skipped.first_at.map(|byte| format!(", first at byte {byte}")).unwrap_or_default();
    text::line(&format!("{}× {reason} ({source}{place})", skipped.count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_short_and_never_round_into_the_next_unit() {
        let durations =
            [999, 59_999, 72_000, 3_600_000].map(|ms| duration(Duration::from_millis(ms)));
        assert_eq!(durations, ["999ms", "59.9s", "1m12s", "1h00m"]);
        assert_eq!([999, 1_000, 99_960, 999_600].map(count), ["999", "1.0k", "100k", "1.0M"]);
        assert_eq!(
            [exact(Some(1_234_567)), exact(None), bytes(2_100_000)],
            ["1,234,567", "?", "2.1 MB"]
        );
    }
}

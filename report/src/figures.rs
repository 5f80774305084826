//! Numbers as people read them. Unknown is `?`, a guess has `≈`, and a lower bound has `≥`.

use std::time::Duration;

use jiff::tz::TimeZone;
use spanwatch_model::insight::Context;
use spanwatch_model::{Attempt, Cost, Figure, SpecialRate, Time, Totals, Unpriced, Verdict};

use crate::text;

/// A figure as `show` writes it, with the mark of its standing.
pub fn marked<T>(figure: Figure<T>, show: impl FnOnce(T) -> String) -> String {
    match figure {
        Figure::Measured(value) => show(value),
        Figure::Estimated(value) => format!("≈{}", show(value)),
        Figure::AtLeast(value) => format!("≥{}", show(value)),
        Figure::Unknown => "?".into(),
    }
}

/// How long something took.
pub fn took(time: Figure<Duration>) -> String {
    marked(time, duration)
}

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
    let Some(percent) = context.percent().value() else {
        let tokens = marked(Figure::new(context.tokens, context.precision), count);
        return match context.compacts_at {
            Some(limit) if with_gauge => format!("context {tokens}, compacts at ≈{}", count(limit)),
            _ => format!("context {tokens}"),
        };
    };
    let filled = (percent as usize * CELLS + 50) / 100;
    let gauge = if with_gauge {
        format!("{}{} ", "▰".repeat(filled), "▱".repeat(CELLS - filled))
    } else {
        String::new()
    };
    format!("context {gauge}{}", marked(context.percent(), |percent| format!("{percent}%")))
}

/// Input, output, cache reads and cache writes, exactly.
pub fn buckets(totals: &Totals) -> [String; 4] {
    totals.buckets().map(|bucket| marked(bucket, |count| exact(Some(count))))
}

/// The four buckets, each with its name.
pub fn tokens(totals: &Totals) -> String {
    let [input, output, read, written] = buckets(totals);
    format!("{input} in · {output} out · {read} cache read · {written} cache write")
}

/// The sum of the buckets, in short.
pub fn all_tokens(totals: &Totals) -> String {
    marked(totals.all_tokens(), count)
}

pub fn cost(totals: &Totals) -> String {
    dollars(totals.cost(), 2)
}

/// For tables, whose rows are often worth less than a cent.
pub fn fine_cost(totals: &Totals) -> String {
    dollars(totals.cost(), 3)
}

pub fn dollars(cost: Figure<Cost>, places: usize) -> String {
    let least = 0.1f64.powi(places as i32);
    let show = |usd: f64| format!("${usd:.places$}");
    match cost.map(Cost::usd) {
        Figure::Unknown => "$?".into(),
        // A lower bound of nothing says nothing.
        Figure::AtLeast(usd) if usd < least => "$?".into(),
        Figure::AtLeast(usd) => marked(Figure::AtLeast((usd / least + 1e-6).floor() * least), show),
        Figure::Measured(usd) | Figure::Estimated(usd) if usd > 0.0 && usd < least / 2.0 => {
            format!("<{}", show(least))
        }
        usd => marked(usd, show),
    }
}

/// Why tokens and cost are only lower bounds, if any tokens are missing.
pub fn missing_tokens(totals: &Totals) -> Option<String> {
    let mut reasons = Vec::new();
    if totals.uncounted > 0 {
        let noun =
            if totals.uncounted == 1 { "subagent or request" } else { "subagents or requests" };
        reasons.push(format!("No tokens are known for {} {noun}.", exact(Some(totals.uncounted))));
    }
    if totals.partial_sessions > 0 {
        let sessions = plural(totals.partial_sessions, "session");
        reasons.push(format!("Records of {sessions} were lost or not found."));
    }
    if totals.placeholders > 0 {
        let requests = plural(totals.placeholders, "request");
        reasons.push(format!("The output of {requests} was saved with too low a count."));
    }
    if reasons.is_empty() { None } else { Some(reasons.join(" ")) }
}

/// Why a cost is only a lower bound, and what to do about it.
pub fn unpriced<'a>(models: impl IntoIterator<Item = &'a Unpriced>) -> String {
    let names: Vec<String> = models.into_iter().map(unpriced_name).collect();
    text::line(&format!(
        "No price for {}. Add rates under [prices] in the config.",
        names.join(", ")
    ))
}

pub fn unpriced_name(Unpriced { model, rate }: &Unpriced) -> String {
    match rate {
        None => model.clone(),
        Some(SpecialRate::ServiceTier(tier)) => format!("the {tier} tier of {model}"),
        Some(SpecialRate::FastMode) => format!("fast mode of {model}"),
    }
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

pub(crate) fn instant(time: Time) -> jiff::Timestamp {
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

//! The days that `--since` and `--until` stand for. Both are whole days by the user's clock, and
//! both are included.

use std::ops::Range;
use std::str::FromStr;

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use spanwatch_model::Time;
use spanwatch_model::insight::Digest;

use crate::figures;

/// The default is all time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Period {
    first: Option<Bound>,
    last: Option<Bound>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Bound {
    date: Date,
    /// The first moment of the first day, or of the day after the last.
    at: Time,
}

/// A day as the user names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Day {
    /// Today is zero. `7d` is today and the six days before, so it names the day six back.
    Back(u16),
    Date(Date),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PeriodError {
    #[error("give a date such as 2026-11-05, a length such as 7d or 2w, today, or yesterday")]
    NoDay,
    #[error("--since {first} is after --until {last}")]
    Reversed { first: Date, last: Date },
}

impl Period {
    pub fn new(
        since: Option<Day>,
        until: Option<Day>,
        now: Time,
        zone: &TimeZone,
    ) -> Result<Period, PeriodError> {
        let today = date_of(now, zone);
        let first = since.map(|day| day.date(today));
        let last = until.map(|day| day.date(today));
        if let (Some(first), Some(last)) = (first, last)
            && first > last
        {
            return Err(PeriodError::Reversed { first, last });
        }
        Ok(Period {
            first: first.map(|date| Bound { date, at: start_of(date, zone) }),
            last: last.map(|date| Bound { date, at: start_of(date.saturating_add(1.day()), zone) }),
        })
    }

    pub fn contains(&self, time: Time) -> bool {
        self.overlaps(time, time)
    }

    pub fn times(&self) -> Range<Time> {
        self.first.map_or(Time::MIN, |first| first.at)..self.last.map_or(Time::MAX, |last| last.at)
    }

    /// False only if nothing of the session can lie in it.
    pub fn touches(&self, session: &Digest) -> bool {
        self.overlaps(session.start.unwrap_or(Time::MIN), session.last.unwrap_or(Time::MAX))
    }

    /// `since 2026-11-01`, for the end of a sentence. None for all time.
    pub fn words(&self) -> Option<String> {
        match (self.first.map(|first| first.date), self.last.map(|last| last.date)) {
            (None, None) => None,
            (Some(first), None) => Some(format!("since {first}")),
            (None, Some(last)) => Some(format!("up to {last}")),
            (Some(first), Some(last)) if first == last => Some(format!("on {first}")),
            (Some(first), Some(last)) => Some(format!("from {first} to {last}")),
        }
    }

    fn overlaps(&self, start: Time, end: Time) -> bool {
        self.first.is_none_or(|first| end >= first.at)
            && self.last.is_none_or(|last| start < last.at)
    }
}

impl Day {
    fn date(self, today: Date) -> Date {
        match self {
            Day::Back(days) => today.saturating_sub(i64::from(days).days()),
            Day::Date(date) => date,
        }
    }
}

impl FromStr for Day {
    type Err = PeriodError;

    fn from_str(text: &str) -> Result<Day, PeriodError> {
        match text {
            "today" => return Ok(Day::Back(0)),
            "yesterday" => return Ok(Day::Back(1)),
            _ => {}
        }
        for (unit, days_each) in [('d', 1), ('w', 7)] {
            if let Some(Ok(count)) = text.strip_suffix(unit).map(str::parse::<u16>) {
                let back = count.saturating_mul(days_each).checked_sub(1);
                return back.map(Day::Back).ok_or(PeriodError::NoDay);
            }
        }
        // `Date::from_str` would take a time of day too, and drop it without a word.
        Date::strptime("%Y-%m-%d", text).map(Day::Date).map_err(|_| PeriodError::NoDay)
    }
}

/// The day on which a time falls, by the user's clock.
pub fn date_of(time: Time, zone: &TimeZone) -> Date {
    figures::instant(time).to_zoned_datetime(zone.clone()).date()
}

/// The local midnight that began the day `days_before` that of `now`.
pub fn start_of_day(now: Time, days_before: u16, zone: &TimeZone) -> Time {
    start_of(Day::Back(days_before).date(date_of(now, zone)), zone)
}

/// A day that `Time` cannot hold starts at the nearer end of time.
fn start_of(date: Date, zone: &TimeZone) -> Time {
    let start = date.to_zoned_datetime(zone.clone()).ok();
    let start = start.and_then(|start| Time::from_millis(start.timestamp().as_millisecond()));
    start.unwrap_or(if date.year() > 1970 { Time::MAX } else { Time::MIN })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Time {
        Time::from_millis(text.parse::<jiff::Timestamp>().unwrap().as_millisecond()).unwrap()
    }

    /// In New York, a few days after the clocks went back.
    fn period(since: &str, until: &str) -> Result<Period, PeriodError> {
        let zone = TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap();
        Period::new(since.parse().ok(), until.parse().ok(), at("2026-11-06T02:00:00Z"), &zone)
    }

    #[test]
    fn a_week_is_today_and_the_six_local_days_before() {
        let week = period("7d", "").unwrap();
        assert_eq!(week.words().unwrap(), "since 2026-10-30");
        assert!(week.contains(at("2026-10-30T04:00:00Z")));
        assert!(!week.contains(at("2026-10-30T03:59:59Z")));
        assert_eq!(period("1w", ""), Ok(week));
        assert_eq!(period("1d", ""), period("today", ""));
    }

    #[test]
    fn the_last_day_is_included_however_long_it_is() {
        let day = period("2026-11-01", "2026-11-01").unwrap();
        assert!(day.contains(at("2026-11-02T04:59:59Z")));
        assert!(!day.contains(at("2026-11-02T05:00:00Z")));
        assert!(period("0001-01-01", "9999-12-31").unwrap().contains(at("2026-11-02T05:00:00Z")));
    }

    #[test]
    fn what_names_no_day_is_refused() {
        for text in ["0d", "7", "-1d", "2026-13-01", "2026-11-05T12:00", "soon"] {
            assert_eq!(text.parse::<Day>(), Err(PeriodError::NoDay), "{text}");
        }
        assert!(matches!(period("today", "yesterday"), Err(PeriodError::Reversed { .. })));
    }
}

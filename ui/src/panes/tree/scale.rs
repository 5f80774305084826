//! The waterfall's scale: the time that the rows in view cover, with long waits and idle time
//! squeezed. So is the middle of a step that would leave all the others no room.
//!
//! ```text
//! 2 s of work, 10 min of waiting, 4 s of work     →     ▆▆▆▆╌╌▆▆▆▆▆▆▆▆
//! ```

use std::ops::Range;
use std::time::Duration;

use spanwatch_model::Time;

/// What a squeezed stretch gets, unless there are too many of them.
const SQUEEZED_CELLS: f64 = 2.0;
/// All squeezed stretches together get no more of the width than this.
const SQUEEZED_SHARE: f64 = 0.4;
const SHORTEST_SQUEEZED: Duration = Duration::from_secs(5);
/// Only this many steps can stand out, and only among this many others.
const MOST_OUTLIERS: usize = 4;
const FEWEST_OTHERS: usize = 6;

#[derive(Default)]
pub struct Scale {
    /// In order, with no gaps between them.
    stretches: Vec<Stretch>,
}

struct Stretch {
    time: Range<Time>,
    cells: Range<f64>,
    is_squeezed: bool,
}

impl Scale {
    /// `work` is kept to scale. `waits` only have to fit.
    pub fn new(mut work: Vec<Range<Time>>, waits: &[Range<Time>], cells: f64) -> Scale {
        let all = || work.iter().chain(waits);
        let start = all().map(|time| time.start).min();
        let end = all().map(|time| time.end).max();
        let (Some(start), Some(end)) = (start, end) else { return Scale::default() };
        if start >= end {
            return Scale::default();
        }
        work.sort_by_key(|time| time.start);
        let gaps = gaps(&work, start..end);
        let mut squeezed = middles_of_outliers(&work);
        let unworked: f64 = gaps.iter().chain(&squeezed).map(length).sum();
        let worked = length(&(start..end)) - unworked;
        let is_long = |gap: &Range<Time>| {
            let least =
                (2.0 * SQUEEZED_CELLS * worked / cells).max(SHORTEST_SQUEEZED.as_secs_f64());
            worked > 1e-6 && length(gap) > least
        };
        squeezed.extend(gaps.into_iter().filter(is_long));
        squeezed.sort_by_key(|time| time.start);
        Scale::with_squeezed(start..end, &squeezed, cells)
    }

    fn with_squeezed(whole: Range<Time>, squeezed: &[Range<Time>], cells: f64) -> Scale {
        let count = squeezed.len() as f64;
        let each = SQUEEZED_CELLS.min(SQUEEZED_SHARE * cells / count.max(1.0));
        let kept = length(&whole) - squeezed.iter().map(length).sum::<f64>();
        let per_second = (cells - each * count) / kept;
        let mut scale = Scale::default();
        let mut from = whole.start;
        for gap in squeezed.iter().map(Some).chain([None]) {
            let time = from..gap.map_or(whole.end, |gap| gap.start);
            let cells = scale.next_cells(length(&time) * per_second);
            scale.stretches.push(Stretch { time, cells, is_squeezed: false });
            if let Some(gap) = gap {
                let cells = scale.next_cells(each);
                scale.stretches.push(Stretch { time: gap.clone(), cells, is_squeezed: true });
                from = gap.end;
            }
        }
        scale
    }

    fn next_cells(&self, width: f64) -> Range<f64> {
        let start = self.stretches.last().map_or(0.0, |last| last.cells.end);
        start..start + width
    }

    pub fn is_empty(&self) -> bool {
        self.stretches.is_empty()
    }

    /// A time outside the scale is at its nearer edge.
    pub fn column(&self, time: Time) -> f64 {
        let Some(stretch) = self.stretches.iter().rfind(|stretch| stretch.time.start <= time)
        else {
            return 0.0;
        };
        let Range { start, end } = stretch.cells;
        if time >= stretch.time.end {
            return end;
        }
        start + (end - start) * length(&(stretch.time.start..time)) / length(&stretch.time)
    }

    /// The squeezed stretches, as times and as columns.
    pub fn squeezed(&self) -> impl Iterator<Item = (&Range<Time>, &Range<f64>)> {
        let squeezed = self.stretches.iter().filter(|stretch| stretch.is_squeezed);
        squeezed.map(|stretch| (&stretch.time, &stretch.cells))
    }

    pub fn duration(&self) -> Duration {
        self.stretches.iter().map(|stretch| stretch.time.end.since(stretch.time.start)).sum()
    }
}

/// The parts of `whole` that none of `work` covers. That is in order of its starts.
fn gaps(work: &[Range<Time>], whole: Range<Time>) -> Vec<Range<Time>> {
    let mut gaps = Vec::new();
    let mut reached = whole.start;
    for time in work.iter().chain([&(whole.end..whole.end)]) {
        if time.start > reached {
            gaps.push(reached..time.start);
        }
        reached = reached.max(time.end);
    }
    gaps
}

/// An outlier is a stretch of work in which nothing starts or ends, and which is longer than all
/// the ordinary ones together. It keeps enough of its ends to be among the longest bars still.
fn middles_of_outliers(work: &[Range<Time>]) -> Vec<Range<Time>> {
    let mut edges: Vec<Time> = work.iter().flat_map(|time| [time.start, time.end]).collect();
    edges.sort_unstable();
    edges.dedup();
    let is_worked = |part: &Range<Time>| work.iter().any(|time| time.contains(&part.start));
    let mut parts: Vec<Range<Time>> =
        edges.windows(2).map(|pair| pair[0]..pair[1]).filter(is_worked).collect();
    parts.sort_by(|a, b| length(b).total_cmp(&length(a)));
    for count in (1..=MOST_OUTLIERS.min(parts.len().saturating_sub(FEWEST_OTHERS))).rev() {
        let (outliers, others) = parts.split_at(count);
        let ordinary: f64 = others.iter().map(length).sum();
        let shortest = length(&outliers[count - 1]);
        if shortest > ordinary.max(SHORTEST_SQUEEZED.as_secs_f64()) * 1.5 {
            let end = Duration::from_secs_f64(length(&others[0]).max(ordinary / 4.0) / 2.0);
            return outliers.iter().map(|time| time.start + end..time.end - end).collect();
        }
    }
    Vec::new()
}

/// In seconds.
fn length(time: &Range<Time>) -> f64 {
    time.end.since(time.start).as_secs_f64()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> Time {
        Time::from_millis(1_000_000 + seconds * 1000).unwrap()
    }

    #[test]
    fn a_long_wait_is_squeezed_and_the_work_stays_to_scale() {
        let scale = Scale::new(vec![at(602)..at(606), at(0)..at(2)], &[at(2)..at(602)], 14.0);
        assert_eq!([0, 2, 602, 604, 606].map(|s| scale.column(at(s))), [0.0, 4.0, 6.0, 10.0, 14.0]);
        assert_eq!([-5, 999].map(|s| scale.column(at(s))), [0.0, 14.0]);
        assert_eq!(scale.squeezed().count(), 1);
    }

    #[test]
    fn one_very_long_step_leaves_the_others_room_and_stays_the_longest() {
        let mut work: Vec<_> = (0..8).map(|second| at(second)..at(second + 1)).collect();
        work.push(at(8)..at(3000));
        let scale = Scale::new(work, &[], 12.0);
        assert_eq!([1, 8, 3000].map(|s| scale.column(at(s))), [1.0, 8.0, 12.0]);
    }

    #[test]
    fn a_short_pause_and_a_wait_by_itself_are_not() {
        assert_eq!(Scale::new(vec![at(0)..at(1), at(4)..at(5)], &[], 10.0).column(at(4)), 8.0);
        assert_eq!(Scale::new(Vec::new(), &[at(0)..at(100)], 10.0).column(at(50)), 5.0);
        assert!(Scale::new(vec![at(1)..at(1)], &[], 10.0).is_empty());
    }
}

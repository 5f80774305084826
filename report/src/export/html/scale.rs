//! Where a moment lies across a waterfall. A long stretch in which nothing begins or ends is
//! squeezed, so that one wait does not turn all else into slivers.

use std::time::Duration;

use spanwatch_model::Time;

/// No stretch is squeezed to less than this.
const SHORTEST_SQUEEZED: Duration = Duration::from_secs(30);

pub struct Scale {
    /// In order of time, each with its distance from the left in seconds as they are drawn.
    stops: Vec<(Time, f64)>,
    pub squeezed: Vec<Squeezed>,
}

pub struct Squeezed {
    pub from: Time,
    pub until: Time,
}

impl Scale {
    /// For the moments at which bars begin and end.
    pub fn new(mut moments: Vec<Time>) -> Scale {
        moments.sort_unstable();
        moments.dedup();
        let lengths = moments.windows(2).map(|pair| pair[1].since(pair[0]));
        let busy: Duration = lengths.map(|length| length.min(SHORTEST_SQUEEZED)).sum();
        let longest = SHORTEST_SQUEEZED.max(busy / 8);

        let mut scale = Scale { stops: Vec::new(), squeezed: Vec::new() };
        for moment in moments {
            let (before, drawn) = scale.stops.last().copied().unwrap_or((moment, 0.0));
            let mut length = moment.since(before);
            // Squeezing by a little would only confuse.
            if length > 2 * longest {
                scale.squeezed.push(Squeezed { from: before, until: moment });
                length = longest;
            }
            scale.stops.push((moment, drawn + length.as_secs_f64()));
        }
        scale
    }

    /// The CSS that places something between two of the scale's moments.
    pub fn place(&self, from: Time, until: Time) -> String {
        let left = self.percent(from);
        format!("left:{left:.2}%;width:{:.2}%", (self.percent(until) - left).max(0.0))
    }

    fn percent(&self, moment: Time) -> f64 {
        let index = self.stops.partition_point(|&(stop, _)| stop < moment);
        match (self.stops.get(index), self.stops.last()) {
            (Some(&(_, drawn)), Some(&(_, width))) if width > 0.0 => 100.0 * drawn / width,
            _ => 0.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: u64) -> Time {
        Time::MIN + Duration::from_secs(second)
    }

    #[test]
    fn an_hour_of_waiting_leaves_room_for_the_work() {
        let scale = Scale::new([0, 10, 3610, 3620].map(at).into());
        assert_eq!(scale.place(at(10), at(3610)), "left:20.00%;width:60.00%");
        assert_eq!(scale.squeezed.len(), 1);
    }

    #[test]
    fn a_short_turn_is_to_scale() {
        let scale = Scale::new([0, 10, 50].map(at).into());
        assert_eq!(scale.place(at(10), at(50)), "left:20.00%;width:80.00%");
        assert!(scale.squeezed.is_empty());
    }
}

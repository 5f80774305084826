//! The starts of sessions' ids, long enough to tell each from the others, so that one can be typed
//! where a path goes.

use spanwatch_model::insight::Digest;

use crate::text;

const SHORTEST: usize = 8;

pub struct ShortIds<'a> {
    sorted: Vec<&'a str>,
}

impl<'a> ShortIds<'a> {
    pub fn among(sessions: impl Iterator<Item = &'a Digest>) -> ShortIds<'a> {
        ShortIds::new(sessions.map(|session| session.id.as_str()).collect())
    }

    /// Some agents' ids begin with the time, so two of the same minute share eight letters.
    pub fn of(&self, id: &str) -> String {
        let position = self.sorted.partition_point(|other| *other < id);
        let neighbours = self.sorted.iter().skip(position.saturating_sub(1)).take(3);
        let mut length = SHORTEST;
        for other in neighbours.filter(|other| **other != id) {
            let shared = id.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
            length = length.max(shared + 1);
        }
        text::line(&id.chars().take(length).collect::<String>())
    }

    fn new(mut ids: Vec<&'a str>) -> ShortIds<'a> {
        ids.sort_unstable();
        ids.dedup();
        ShortIds { sorted: ids }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_cut_where_it_differs_from_every_other() {
        let all = ["019f80ed-1111", "019f80ed-1222", "c6533991-aaaa", "run", "run-2"];
        let ids = ShortIds::new(all.to_vec());
        assert_eq!(
            all.map(|id| ids.of(id)),
            ["019f80ed-11", "019f80ed-12", "c6533991", "run", "run-2"]
        );
    }
}

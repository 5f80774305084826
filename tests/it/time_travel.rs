//! At any moment the tree, totals and prompts are what they were then.

use std::time::Duration;

use spanwatch_model::{Kind, Session, Time};

use crate::fixtures::{self, much_later};
use crate::fuzz::rounds;
use crate::outline;
use crate::properties::below;
use crate::screens::{Stage, snapshot_of};

#[test]
fn a_rewound_session_has_nothing_from_the_future() {
    for view in fixtures::views() {
        let snapshot = snapshot_of(fixtures::observe_paths(&view.inputs).0, much_later());
        for (session, (_, mut rng)) in snapshot.sessions.iter().zip(rounds()) {
            let Some((start, last)) = session.start().zip(session.last()) else { continue };
            let mut moments: Vec<Time> = (0..5)
                .map(|_| start + last.since(start).mul_f64(below(1000, &mut rng) as f64 / 1000.0))
                .collect();
            moments.sort();
            let mut earlier: Option<Session> = None;
            for moment in moments {
                let past = session.at(moment);
                assert_nothing_after(&past, moment, &view.name);
                // Whatever had begun by the previous moment is still there.
                if let Some(earlier) = &earlier {
                    assert!(earlier.totals.tokens.total() <= past.totals.tokens.total());
                    assert!(earlier.nodes().count() <= past.nodes().count());
                }
                earlier = Some(past);
            }
            let at_the_end = outline::of_session(&session.at(last));
            assert_eq!(at_the_end, outline::of_session(session), "{}", view.name);
        }
    }
}

fn assert_nothing_after(session: &Session, moment: Time, name: &str) {
    for node in session.nodes() {
        assert!(node.start() <= moment, "{name}");
        assert!(node.end().is_none_or(|end| end <= moment), "{name}");
        if node.kind() == Kind::Request && node.is_open() {
            assert_eq!(node.usage(), None, "{name}");
        }
    }
}

#[test]
fn seeking_to_a_time_equals_playing_up_to_it() {
    let views = fixtures::views();
    for (_, mut rng) in rounds() {
        for _ in 0..4 {
            let view = &views[below(views.len(), &mut rng)];
            let (batch, bodies) = fixtures::observe_paths(&view.inputs);
            let replay = || {
                let snapshot = snapshot_of(batch.clone(), much_later());
                let mut stage = Stage::new(snapshot, bodies.clone(), much_later());
                stage.app.replay();
                stage.press("i");
                stage
            };
            let mut played = replay();
            let mut sought = replay();
            for _ in 0..8 {
                played.now = played.now + Duration::from_millis(below(700, &mut rng) as u64);
                played.screen(120, 40);
            }
            sought.now = played.now;
            assert_eq!(played.screen(120, 40), sought.screen(120, 40), "{}", view.name);
        }
    }
}

//! At any moment the tree, totals and prompts are what they were then.

use spanwatch_model::{Session, Time};

use crate::fixtures::much_later;
use crate::fuzz::rounds;
use crate::properties::below;
use crate::screens::{Stage, snapshot_of};
use crate::{fixtures, outline};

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
            let mut played: Option<Session> = None;
            for moment in moments {
                let sought = session.at(moment);
                // Nothing is from the future, and whatever had begun by the previous moment is
                // still there.
                assert!(
                    sought
                        .nodes()
                        .all(|node| node.start() <= moment
                            && node.end().is_none_or(|end| end <= moment)),
                    "{}",
                    view.name
                );
                assert!(sought.nodes().all(|node| !node.is_open()
                    || node.usage().is_none()
                    || node.kind() != spanwatch_model::Kind::Request));
                if let Some(earlier) = played.replace(sought.clone()) {
                    assert!(
                        earlier.totals.tokens.total() <= sought.totals.tokens.total()
                            && earlier.nodes().count() <= sought.nodes().count()
                    );
                }
            }
            assert_eq!(
                outline::of_session(&session.at(last)),
                outline::of_session(session),
                "{}",
                view.name
            );
        }
    }
}

#[test]
fn seeking_to_a_time_equals_playing_up_to_it() {
    let views = fixtures::views();
    for (_, mut rng) in rounds() {
        for view in (0..4).map(|_| &views[below(views.len(), &mut rng)]).collect::<Vec<_>>() {
            let (batch, bodies) = fixtures::observe_paths(&view.inputs);
            let [mut played, mut sought] = [(); 2].map(|()| {
                Stage::new(snapshot_of(batch.clone(), much_later()), bodies.clone(), much_later())
            });
            for stage in [&mut played, &mut sought] {
                stage.app.replay();
                stage.press("i");
            }
            for _ in 0..8 {
                played.now =
                    played.now + std::time::Duration::from_millis(below(700, &mut rng) as u64);
                played.screen(120, 40);
            }
            sought.now = played.now;
            assert_eq!(played.screen(120, 40), sought.screen(120, 40), "{}", view.name);
        }
    }
}

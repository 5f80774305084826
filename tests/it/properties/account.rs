//! All that the model says of some sessions, as text: the outline, and what the outline leaves out.
//!
//! Where a text lies on disk is left out, since that does follow the order of the input.

use std::fmt::Write;
use std::sync::Arc;

use spanwatch_model::{
    Batch, Cost, Field, Node, PriceList, Prices, Purchase, Session, Time, World,
};

use crate::fixtures::much_later;
use crate::outline;

/// Knows every model, so that every request with tokens has a cost.
struct DollarPerMillion;

impl PriceList for DollarPerMillion {
    fn cost(&self, purchase: &Purchase<'_>) -> Option<Cost> {
        Cost::from_usd(purchase.usage.tokens.total()? as f64 / 1e6)
    }

    fn context_window(&self, _: &str) -> Option<u64> {
        None
    }
}

pub fn priced_world() -> World {
    let mut world = World::default();
    world.set_prices(Prices::new(DollarPerMillion));
    world
}

/// In one derivation, long after the end.
pub fn of(batch: Batch) -> String {
    let mut world = priced_world();
    world.add(batch, None);
    of_world(&mut world, much_later())
}

pub fn of_world(world: &mut World, now: Time) -> String {
    let of_one = |session: &Arc<Session>| of_session(session, now);
    let mut accounts: Vec<String> = world.sessions(now).iter().map(of_one).collect();
    accounts.sort();
    accounts.concat()
}

/// Shows only the first line that differs, since accounts are too long to compare by eye.
#[track_caller]
pub fn assert_same(expected: &str, actual: &str, context: &str) {
    for (expected, actual) in expected.lines().zip(actual.lines()) {
        assert_eq!(actual, expected, "{context}");
    }
    assert_eq!(actual.lines().count(), expected.lines().count(), "lines of {context}");
}

pub fn of_session(session: &Session, now: Time) -> String {
    let mut text = outline::of_session(session);
    writeln!(text, "title {:?}", session.title()).unwrap();
    writeln!(text, "{:?}", session.totals).unwrap();
    for node in session.nodes() {
        describe(&node, &mut text);
    }
    let diagnosis = session.diagnose(now);
    for gap in diagnosis.gaps {
        let fix: Vec<&str> = gap.fix.iter().map(|switch| switch.setting).collect();
        let what = format!("{:?} {:?}", gap.field, gap.cause);
        writeln!(text, "gap {what} ×{}, filled from {:?}, {fix:?}", gap.count, gap.filled_from)
            .unwrap();
    }
    for channel in diagnosis.totals {
        let counts = format!("{:?} requests, {:?} calls", channel.requests, channel.calls);
        writeln!(text, "{:?} has {counts}, {:?}", channel.channel, channel.tokens).unwrap();
    }
    text
}

fn describe(node: &Node, text: &mut String) {
    let label = format!("{:?} {} at {}", node.kind(), node.name(), node.start().nanos());
    let cost = node.spent().cost().value();
    writeln!(text, "{label}: id {:?}, {:?}, {cost:?}", node.entity().id(), node.usage()).unwrap();
    for field in Field::ALL {
        for piece in node.pieces(field) {
            let gap = piece.gap().map(|remedy| remedy.cause);
            writeln!(text, "{label}: {field:?} {:x} {:?}, {gap:?}", piece.hash(), piece.preview())
                .unwrap();
        }
    }
    for fact in node.entity().facts() {
        for (note, value) in fact.notes() {
            writeln!(text, "{label}: {:?} notes {} {value:?}", fact.channel(), note.name())
                .unwrap();
        }
    }
}

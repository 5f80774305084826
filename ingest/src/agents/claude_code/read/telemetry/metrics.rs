//! Claude Code's token and cost counters, which give a session its totals when nothing else does.

use spanwatch_model::{Channel, Cost, Key, Report, Role, Usage};

use crate::api::Sink;
use crate::wire::otlp::proto::{CUMULATIVE, DataPoint, Sum};
use crate::wire::otlp::{Attributes, time};

pub fn read(name: &[u8], sum: &Sum, point: &DataPoint, session: Key, out: &mut Sink<'_>) {
    let Some(value) = point.as_double.or(point.as_int.map(|count| count as f64)) else { return };
    let mut usage = Usage::default();
    let tokens = Some(value as u64);
    match (name, &*point.attributes.text("type")) {
        (b"cost.usage", _) => usage.cost = Cost::from_usd(value),
        (b"token.usage", "input") => usage.tokens.input = tokens,
        (b"token.usage", "output") => usage.tokens.output = tokens,
        (b"token.usage", "cacheRead") => usage.tokens.cache_read = tokens,
        (b"token.usage", "cacheCreation") => usage.tokens.cache_write = tokens,
        _ => return,
    }
    // Deltas add up. The points of a cumulative series share a key, so that only the largest
    // counts.
    let until = if sum.aggregation_temporality == CUMULATIVE { 0 } else { point.time_unix_nano };
    let mut series = Key::new(Role::Record, name);
    for attribute in &point.attributes {
        series = series.and(prost::Message::encode_to_vec(attribute));
    }
    let key = series.and(point.start_time_unix_nano.to_le_bytes()).and(until.to_le_bytes());
    out.report(
        session,
        Report {
            key,
            channel: Channel::Metrics,
            at: time(point.time_unix_nano),
            usage,
            llm_requests: None,
        },
    );
}

//! The Chrome trace format, which Perfetto opens: a process for each session, and a slice for each
//! node.

use std::cmp::Reverse;
use std::io::{self, Write};

use serde_json::{Map, Value, json};
use spanwatch_model::{Figure, NodeRef, Time};

use super::excerpt::Excerpt;
use super::json_list::JsonList;
use super::lanes::{Interval, Lanes};
use super::texts::{CONTENT, Texts};
use crate::{figures, label};

pub(super) fn write(
    excerpts: &[Excerpt<'_>],
    texts: &Texts<'_>,
    now: Time,
    out: &mut dyn Write,
) -> io::Result<()> {
    // Readers hold times as floats, which have no room for both the years since 1970 and
    // microseconds.
    let starts = excerpts.iter().flat_map(Excerpt::nodes).map(|node| node.start());
    let origin = starts.min().unwrap_or(now);
    let started = figures::timestamp(origin);
    writeln!(
        out,
        r#"{{"displayTimeUnit":"ms","otherData":{{"started":"{started}"}},"traceEvents":["#
    )?;
    let mut events = JsonList::new(out, ",\n");
    for (excerpt, pid) in excerpts.iter().zip(1..) {
        let process = Process { excerpt, pid, texts, origin, now };
        events.push(&process.name())?;
        process.write_slices(&mut events)?;
        process.write_counters(&mut events)?;
    }
    writeln!(out, "\n]}}")
}

struct Process<'a> {
    excerpt: &'a Excerpt<'a>,
    pid: usize,
    texts: &'a Texts<'a>,
    origin: Time,
    now: Time,
}

impl Process<'_> {
    fn name(&self) -> Value {
        let agent = self.excerpt.session.about.agent.get().unwrap_or("");
        let name = self.texts.identifier(&format!("{agent} {}", self.excerpt.session.id()));
        json!({"ph": "M", "name": "process_name", "pid": self.pid, "args": {"name": name}})
    }

    fn write_slices(&self, events: &mut JsonList<'_>) -> io::Result<()> {
        let mut nodes: Vec<NodeRef<'_>> = self.excerpt.nodes().collect();
        nodes.sort_by_key(|&node| {
            let interval = self.interval(node);
            (interval.start, Reverse(interval.end), node.depth())
        });
        let mut lanes = Lanes::default();
        for node in nodes {
            let interval = self.interval(node);
            events.push(&json!({
                "ph": "X",
                "pid": self.pid,
                "tid": lanes.place(node, interval) + 1,
                "ts": interval.start,
                "dur": interval.end - interval.start,
                "name": self.texts.name(node),
                "cat": node.kind().name(),
                "args": self.arguments(node),
            }))?;
        }
        Ok(())
    }

    fn write_counters(&self, events: &mut JsonList<'_>) -> io::Result<()> {
        let unit = match self.excerpt.session.totals.cost() {
            Figure::AtLeast(_) => "USD, at least",
            Figure::Estimated(_) => "USD, estimated",
            Figure::Measured(_) | Figure::Unknown => "USD",
        };
        for sample in self.excerpt.session.context_series() {
            if !self.excerpt.covers(sample.at) {
                continue;
            }
            if let Some(cost) = sample.spent.cost().value() {
                events.push(&self.counter(sample.at, "cost", json!({unit: cost.usd()})))?;
            }
            events.push(&self.counter(sample.at, "context", json!({"tokens": sample.context})))?;
        }
        Ok(())
    }

    fn counter(&self, at: Time, name: &str, values: Value) -> Value {
        json!({"ph": "C", "pid": self.pid, "ts": self.micros(at), "name": name, "args": values})
    }

    fn interval(&self, node: NodeRef<'_>) -> Interval {
        let end = node.end().unwrap_or(self.now).max(node.start());
        Interval { start: self.micros(node.start()), end: self.micros(end) }
    }

    fn micros(&self, time: Time) -> u64 {
        time.since(self.origin).as_micros() as u64
    }

    fn arguments(&self, node: NodeRef<'_>) -> Map<String, Value> {
        let mut arguments = Map::new();
        let mut set = |name: &str, value: Value| {
            if !value.is_null() {
                arguments.insert(name.to_owned(), value);
            }
        };
        let spent = node.spent();
        set("status", node.status().name().into());
        set("id", node.entity().id().map(|id| self.texts.identifier(id)).into());
        set("input_tokens", spent.tokens.input.into());
        set("output_tokens", spent.tokens.output.into());
        set("cache_read_tokens", spent.tokens.cache_read.into());
        set("cache_write_tokens", spent.tokens.cache_write.into());
        match spent.cost() {
            Figure::Measured(cost) => set("usd", cost.usd().into()),
            Figure::Estimated(cost) => set("estimated_usd", cost.usd().into()),
            Figure::AtLeast(cost) => set("usd_at_least", cost.usd().into()),
            Figure::Unknown => {}
        }
        set("tokens_missing", spent.lacks_tokens().then_some(true).into());
        set("duration_standing", node.duration(self.now).standing().into());
        set("duration_note", label::unmarked_wait(node, self.now).into());
        for field in CONTENT {
            set(field.name(), self.texts.field(node, field).into());
        }
        arguments
    }
}

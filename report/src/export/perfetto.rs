//! The Chrome trace format, which Perfetto opens: a process for each session, and a slice for each
//! node.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::{self, Write};

use serde_json::{Map, Value, json};
use spanwatch_model::{NodeRef, Session, Time};

use super::{CONTENT, Export, Texts, write_items};

pub(super) fn write(export: &Export<'_>, texts: &Texts<'_>, out: &mut dyn Write) -> io::Result<()> {
    // Readers hold times as floats, which have no room for both the years since 1970 and
    // microseconds.
    let origin =
        export.sessions.iter().flat_map(|session| session.nodes()).map(|node| node.start()).min();
    let trace = Trace { texts, origin: origin.unwrap_or(export.now), now: export.now };
    let started = crate::figures::timestamp(trace.origin);
    writeln!(
        out,
        r#"{{"displayTimeUnit":"ms","otherData":{{"started":"{started}"}},"traceEvents":["#
    )?;
    write_items(
        out,
        export.sessions.iter().zip(1..).flat_map(|(session, pid)| trace.events(session, pid)),
        ",\n",
    )?;
    writeln!(out, "\n]}}")
}

struct Trace<'a> {
    texts: &'a Texts<'a>,
    origin: Time,
    now: Time,
}

impl Trace<'_> {
    fn events(&self, session: &Session, pid: usize) -> impl Iterator<Item = Value> {
        let name = self.texts.identifier(&format!(
            "{} {}",
            session.about.agent.get().unwrap_or(""),
            session.id()
        ));
        let process =
            json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}});
        let mut nodes: Vec<NodeRef<'_>> = session.nodes().collect();
        nodes.sort_by_key(|&node| {
            (self.interval(node).0, Reverse(self.interval(node).1), node.depth())
        });
        let mut lanes = Lanes::default();
        let slices = nodes.into_iter().map(move |node| {
            let (start, end) = self.interval(node);
            json!({
                "ph": "X", "pid": pid, "tid": lanes.place(node, start, end) + 1, "ts": start, "dur": end - start,
                "name": self.texts.name(node), "cat": node.kind().name(), "args": self.arguments(node),
            })
        });
        let counters = session.context_series().into_iter().flat_map(move |sample| {
            let counter =
                |name, args| json!({"ph": "C", "pid": pid, "ts": self.micros(sample.at), "name": name, "args": args});
            let cost = sample.spent.cost.map(|cost| counter("cost", json!({"USD": cost.usd()})));
            cost.into_iter().chain([counter("context", json!({"tokens": sample.context}))])
        });
        [process].into_iter().chain(slices).chain(counters)
    }

    fn interval(&self, node: NodeRef<'_>) -> (u64, u64) {
        (self.micros(node.start()), self.micros(node.end().unwrap_or(self.now).max(node.start())))
    }

    fn micros(&self, time: Time) -> u64 {
        time.since(self.origin).as_micros() as u64
    }

    fn arguments(&self, node: NodeRef<'_>) -> Map<String, Value> {
        let spent = node.spent();
        let figures = [
            ("status", json!(node.status().name())),
            ("id", json!(node.entity().id().map(|id| self.texts.identifier(id)))),
            ("input_tokens", json!(spent.tokens.input)),
            ("output_tokens", json!(spent.tokens.output)),
            ("cache_read_tokens", json!(spent.tokens.cache_read)),
            ("cache_write_tokens", json!(spent.tokens.cache_write)),
            (
                if spent.estimated > 0 { "estimated_usd" } else { "usd" },
                json!(spent.cost.map(|cost| cost.usd())),
            ),
        ];
        let contents = CONTENT.map(|field| (field.name(), json!(self.texts.field(node, field))));
        let known = figures.into_iter().chain(contents).filter(|(_, value)| !value.is_null());
        known.map(|(name, value)| (name.to_owned(), value)).collect()
    }
}

/// Slices on one thread must nest, and a viewer drops those that only overlap. So parallel work
/// gets more threads.
#[derive(Default)]
struct Lanes {
    /// For each lane, the slices that are open on it, outermost first, by their ends and nodes.
    open: Vec<Vec<(u64, Identity)>>,
    /// When each lane falls empty.
    free_from: BTreeSet<(u64, Reverse<usize>)>,
    placed: std::collections::HashMap<Identity, usize>,
}

/// A node's turn, by its address, and its index there.
type Identity = (usize, usize);

impl Lanes {
    /// Nodes must come in order of their start. One goes right under its parent or grandparent if
    /// it fits there.
    fn place(&mut self, node: NodeRef<'_>, start: u64, end: u64) -> usize {
        let identity = |node: NodeRef<'_>| (std::ptr::from_ref(node.turn).addr(), node.index);
        let nested = node.ancestors().take(2).map(identity).find_map(|above| {
            let lane = *self.placed.get(&above)?;
            while self.open[lane].pop_if(|&mut (until, _)| until <= start).is_some() {}
            self.open[lane]
                .last()
                .filter(|&&(until, top)| top == above && end <= until)
                .map(|_| lane)
        });
        let lane = nested.unwrap_or_else(|| {
            let free = self.free_from.range(..=(start, Reverse(0))).next_back().copied();
            let lane = free
                .and_then(|free| self.free_from.take(&free))
                .map_or(self.open.len(), |(_, lane)| lane.0);
            self.open.resize(self.open.len().max(lane + 1), Vec::new());
            self.open[lane].clear();
            self.free_from.insert((end, Reverse(lane)));
            lane
        });
        self.open[lane].push((end, identity(node)));
        self.placed.insert(identity(node), lane);
        lane
    }
}

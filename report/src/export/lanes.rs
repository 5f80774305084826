//! The threads of a Chrome trace. Slices on one thread must nest, and a viewer drops those that
//! only overlap, so parallel work gets more threads.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use spanwatch_model::NodeRef;

#[derive(Default)]
pub struct Lanes {
    /// For each lane, the slices that are open on it, outermost first.
    open: Vec<Vec<Slice>>,
    /// When each lane falls empty.
    free_from: BTreeSet<(u64, Reverse<usize>)>,
    lane_of: HashMap<NodeAddress, usize>,
}

/// In microseconds since the trace began.
#[derive(Clone, Copy)]
pub struct Interval {
    pub start: u64,
    pub end: u64,
}

struct Slice {
    node: NodeAddress,
    end: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct NodeAddress {
    turn: usize,
    index: usize,
}

impl Lanes {
    /// Nodes must come in order of their start. One goes right under its parent or grandparent if
    /// it fits there.
    pub fn place(&mut self, node: NodeRef<'_>, interval: Interval) -> usize {
        let nested = node.ancestors().take(2).find_map(|above| self.lane_under(above, interval));
        let lane = nested.unwrap_or_else(|| self.take_free_lane(interval));
        self.open[lane].push(Slice { node: NodeAddress::of(node), end: interval.end });
        self.lane_of.insert(NodeAddress::of(node), lane);
        lane
    }

    fn lane_under(&mut self, above: NodeRef<'_>, interval: Interval) -> Option<usize> {
        let above = NodeAddress::of(above);
        let lane = *self.lane_of.get(&above)?;
        let open = &mut self.open[lane];
        while open.last().is_some_and(|slice| slice.end <= interval.start) {
            open.pop();
        }
        let innermost = open.last()?;
        if innermost.node == above && interval.end <= innermost.end { Some(lane) } else { None }
    }

    /// The lane that fell empty last, or else a new one.
    fn take_free_lane(&mut self, interval: Interval) -> usize {
        let lane = match self.free_from.range(..=(interval.start, Reverse(0))).next_back() {
            Some(&(since, Reverse(lane))) => {
                self.free_from.remove(&(since, Reverse(lane)));
                self.open[lane].clear();
                lane
            }
            None => {
                self.open.push(Vec::new());
                self.open.len() - 1
            }
        };
        self.free_from.insert((interval.end, Reverse(lane)));
        lane
    }
}

impl NodeAddress {
    fn of(node: NodeRef<'_>) -> NodeAddress {
        NodeAddress { turn: std::ptr::from_ref(node.turn).addr(), index: node.index }
    }
}

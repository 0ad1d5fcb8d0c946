//! A minimum cut of a small graph.
//!
//! Some nodes have a *supply*, some a *drain*, and arcs have capacities. Flow is sent from supplies
//! to drains along shortest paths until none is left (Edmonds and Karp). The nodes that unspent supply
//! can still reach are then the *source side*: of all sets, it has the least sum of the supplies outside
//! it, the drains inside it and the arcs that leave it. Among equally good sets it is the smallest.

use ir::analysis::refill;

/// A supply, drain or capacity that no cut would pay.
pub(super) const UNBOUNDED: i64 = 1 << 40;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Node {
    /// The supply that is left, or if negative the drain.
    excess: i64,
    first_arc: u32,
    /// The latest search that has reached it, and by which arc.
    search: u32,
    reached_by: u32,
    is_source_side: bool,
}

/// Each arc is followed by its reverse, which holds the flow that could be taken back.
struct Arc {
    to: u32,
    next: u32,
    capacity: i64,
}

#[derive(Default)]
pub(super) struct MinCut {
    nodes: Vec<Node>,
    arcs: Vec<Arc>,
    queue: Vec<u32>,
    search: u32,
    /// How many more nodes the searches may visit. Once it is 0, a cut need not be minimal.
    pub budget: usize,
}

impl MinCut {
    pub fn reset(&mut self, nodes: usize) {
        let node =
            Node { excess: 0, first_arc: NONE, search: 0, reached_by: NONE, is_source_side: false };
        refill(&mut self.nodes, nodes, node);
        self.arcs.clear();
        self.search = 0;
    }

    /// It costs this much to leave `node` off the source side.
    pub fn supply(&mut self, node: u32, cost: i64) {
        self.nodes[node as usize].excess += cost;
    }

    /// It costs this much to put `node` on the source side.
    pub fn drain(&mut self, node: u32, cost: i64) {
        self.supply(node, -cost);
    }

    /// It costs this much to put `from` on the source side without `to`.
    pub fn arc(&mut self, from: u32, to: u32, cost: i64) {
        for (from, to, capacity) in [(from, to, cost), (to, from, 0)] {
            let first_arc = &mut self.nodes[from as usize].first_arc;
            let next = std::mem::replace(first_arc, self.arcs.len() as u32);
            self.arcs.push(Arc { to, next, capacity });
        }
    }

    pub fn solve(&mut self) {
        for source in 0..self.nodes.len() {
            while self.nodes[source].excess > 0 && !self.nodes[source].is_source_side {
                match self.find_drain(source as u32) {
                    Some(drain) => self.augment(source, drain as usize),
                    // No later flow can open a way out of these nodes.
                    None => self
                        .queue
                        .iter()
                        .for_each(|&it| self.nodes[it as usize].is_source_side = true),
                }
            }
        }
    }

    pub fn is_source_side(&self, node: u32) -> bool {
        self.nodes[node as usize].is_source_side
    }

    /// Searches breadth first, and leaves the nodes that it has reached in the queue.
    fn find_drain(&mut self, source: u32) -> Option<u32> {
        self.search += 1;
        self.nodes[source as usize].search = self.search;
        refill(&mut self.queue, 1, source);
        let mut visited = 0;
        while let Some(&node) = self.queue.get(visited) {
            visited += 1;
            self.budget = self.budget.saturating_sub(1);
            if self.nodes[node as usize].excess < 0 && self.budget > 0 {
                return Some(node);
            }
            let mut index = self.nodes[node as usize].first_arc;
            while let Some(arc) = self.arcs.get(index as usize) {
                let to = &mut self.nodes[arc.to as usize];
                if arc.capacity > 0 && to.search != self.search && !to.is_source_side {
                    (to.search, to.reached_by) = (self.search, index);
                    self.queue.push(arc.to);
                }
                index = arc.next;
            }
        }
        None
    }

    /// Sends as much as fits along the path that the search has found.
    fn augment(&mut self, source: usize, drain: usize) {
        let mut flow = self.nodes[source].excess.min(-self.nodes[drain].excess);
        let mut node = drain;
        while node != source {
            let arc = self.nodes[node].reached_by as usize;
            flow = flow.min(self.arcs[arc].capacity);
            node = self.arcs[arc ^ 1].to as usize;
        }
        self.nodes[source].excess -= flow;
        self.nodes[drain].excess += flow;
        node = drain;
        while node != source {
            let arc = self.nodes[node].reached_by as usize;
            self.arcs[arc].capacity -= flow;
            self.arcs[arc ^ 1].capacity += flow;
            node = self.arcs[arc ^ 1].to as usize;
        }
    }
}

//! Finds and generates the thunks that a file's methods need.

use art_abi::code::{Code, Relocation, Thunks};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::method::Body;

/// The size word that precedes each method. Only tools read it.
const SIZE_WORD: usize = 4;

/// The methods, every thunk that they can reach, and who refers to which. A node is a method's
/// index, or the number of methods plus a thunk's index.
pub(super) struct Graph<'a, T> {
    pub bodies: Vec<Body<'a, T>>,
    /// Thunks are numbered by first use, so their order does not depend on threads.
    pub names: Vec<T>,
    thunks: Vec<Code<T>>,
    /// The node that each relocation refers to, node after node.
    edges: Vec<u32>,
    /// Where each node's edges start, and where the last one's end.
    edge_starts: Vec<usize>,
}

impl<'a, T: Copy + Eq + std::hash::Hash + Send + Sync> Graph<'a, T> {
    pub fn new(
        bodies: Vec<Body<'a, T>>,
        source: &impl Thunks<Name = T>,
        bound_body: impl Fn(T) -> Option<usize>,
    ) -> Self {
        let mut edges = Vec::with_capacity(bodies.iter().map(|body| body.relocations.len()).sum());
        let (mut names, mut thunks, mut edge_starts) = (Vec::new(), Vec::new(), vec![0]);
        let mut nodes = FxHashMap::default();
        let mut add_node = |relocations: &[Relocation<T>], names: &mut Vec<T>| {
            edges.extend(relocations.iter().map(|relocation| {
                *nodes.entry(relocation.thunk).or_insert_with(|| {
                    if let Some(body) = bound_body(relocation.thunk) {
                        return body as u32;
                    }
                    names.push(relocation.thunk);
                    (bodies.len() + names.len() - 1) as u32
                })
            }));
            edge_starts.push(edges.len());
        };
        for body in &bodies {
            add_node(body.relocations, &mut names);
        }
        while thunks.len() < names.len() {
            let done = thunks.len();
            let pending = names[done..].par_iter().with_min_len(64);
            thunks.par_extend(
                pending.map_init(|| source.generator(), |generate, &name| generate(name)),
            );
            for Code { relocations, .. } in &thunks[done..] {
                add_node(relocations, &mut names);
            }
        }
        Self { bodies, names, thunks, edges, edge_starts }
    }

    pub fn code(&self, node: usize) -> Body<'_, T> {
        self.bodies.get(node).copied().unwrap_or_else(|| {
            let Code { bytes, relocations, alignment } = &self.thunks[node - self.bodies.len()];
            Body { bytes, relocations, alignment: *alignment }
        })
    }

    pub fn targets(&self, node: usize) -> impl Iterator<Item = usize> {
        self.edges[self.edge_starts[node]..self.edge_starts[node + 1]].iter().map(|&to| to as usize)
    }

    pub fn node_count(&self) -> usize {
        self.bodies.len() + self.thunks.len()
    }

    /// For each node, how many relocations refer to it.
    pub fn count_callers(&self) -> Vec<u32> {
        let mut callers = vec![0; self.node_count()];
        self.edges.iter().for_each(|&to| callers[to as usize] += 1);
        callers
    }

    pub fn is_thunk(&self, node: usize) -> bool {
        node >= self.bodies.len()
    }

    pub fn binds_calls(&self) -> bool {
        self.edges.iter().any(|&to| !self.is_thunk(to as usize))
    }

    pub fn total_room(&self) -> usize {
        (0..self.node_count()).map(|node| self.room(node)).sum()
    }

    /// The most room that a node can take, with its padding.
    pub fn room(&self, node: usize) -> usize {
        let code = self.code(node);
        SIZE_WORD + code.bytes.len() + code.alignment as usize
    }
}

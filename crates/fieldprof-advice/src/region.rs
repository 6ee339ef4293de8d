//! Which blocks of a function run together.

use fieldprof_flow::Analysis;
use hashbrown::{HashMap, HashSet};
use petgraph::algo::dominators::{Dominators, simple_fast};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed};

/// One pass through a loop that goes round again, or one call of a function.
pub(crate) struct Region {
    nodes: HashMap<u32, NodeIndex>,
    /// By node.
    blocks: Vec<u32>,
    before: Dominators<NodeIndex>,
    after: Dominators<NodeIndex>,
}

impl Region {
    /// The loop with this first block, or else the whole function.
    pub fn new(analysis: &Analysis, header: Option<u32>) -> Self {
        let blocks: Vec<u32> =
            (0..analysis.blocks.len() as u32).filter(|&block| is_inside(analysis, block, header)).collect();
        let mut graph = DiGraph::<(), ()>::new();
        let nodes: HashMap<_, _> = blocks.iter().map(|&block| (block, graph.add_node(()))).collect();
        let (entry, exit) = (graph.add_node(()), graph.add_node(()));
        for &block in &blocks {
            let to = if Some(block) == header { exit } else { nodes[&block] };
            for from in analysis.blocks[block as usize].predecessors.iter().filter_map(|from| nodes.get(from))
            {
                graph.add_edge(*from, to, ());
            }
        }
        for node in blocks.iter().map(|block| nodes[block]) {
            if graph.neighbors_directed(node, petgraph::Incoming).next().is_none() {
                graph.add_edge(entry, node, ());
            }
            if graph.neighbors(node).next().is_none() {
                graph.add_edge(node, exit, ());
            }
        }
        // A function may begin with a loop's first block, which has predecessors.
        let mut search = Dfs::new(&graph, entry);
        while search.next(&graph).is_some() {}
        if let Some(unreached) = (0..blocks.len()).find(|&node| !search.discovered.contains(node)) {
            graph.add_edge(entry, NodeIndex::new(unreached), ());
        }
        Self { nodes, blocks, before: simple_fast(&graph, entry), after: simple_fast(Reversed(&graph), exit) }
    }

    /// The blocks that run in every pass in which this one does, itself included.
    pub fn certain_with(&self, block: u32) -> HashSet<u32> {
        let trees = self.nodes.get(&block).into_iter().flat_map(|&node| {
            [&self.before, &self.after].into_iter().filter_map(move |tree| tree.dominators(node)).flatten()
        });
        trees.filter_map(|node| self.blocks.get(node.index()).copied()).chain([block]).collect()
    }
}

pub(crate) fn loop_of(analysis: &Analysis, block: u32) -> Option<u32> {
    analysis.blocks.get(block as usize)?.loop_header
}

/// Whether a block is in a loop, at any depth. Every block is in `None`.
pub(crate) fn is_inside(analysis: &Analysis, block: u32, header: Option<u32>) -> bool {
    header.is_none_or(|header| analysis.loops_around(block).any(|each| each == header))
}

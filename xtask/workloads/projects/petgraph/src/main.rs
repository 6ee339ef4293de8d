//! Finds shortest paths in a random graph with so many nodes.

use petgraph::algo::dijkstra;
use petgraph::graph::{Graph, NodeIndex};

struct Road {
    length: u32,
    _name: [u8; 68],
}

fn main() {
    let count: usize = std::env::args().nth(1).and_then(|text| text.parse().ok()).expect("a count");
    let mut roads = Graph::new();
    (0..count).for_each(|town| _ = roads.add_node(town));
    let mut seed = 1;
    let mut random = || {
        seed = seed * 48271 % 2147483647;
        seed
    };
    for _ in 0..count * 5 {
        let [from, to] = [random(), random()].map(|number| NodeIndex::new(number % count));
        roads.add_edge(from, to, Road { length: random() as u32 % 100, _name: [0; 68] });
    }
    let reach = |start| dijkstra(&roads, NodeIndex::new(start), None, |road| road.weight().length).len();
    println!("{}", (0..3).map(reach).sum::<usize>());
}

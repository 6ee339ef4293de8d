//! A large array of a generic type, indexed at random. Most of each element is a name that is seldom read.

struct Edge<W> {
    weight: W,
    next: u32,
}

#[derive(Clone)]
struct Road {
    /// As on the sign.
    name: [u8; 200],
    length: u32,
    surveyed: u64, // in days
}

#[inline(never)]
fn travel(edges: &[Edge<Road>], steps: usize) -> u64 {
    let (mut at, mut distance) = (0, 0);
    for step in 0..steps {
        distance += u64::from(edges[at].weight.length);
        at = (edges[at].next as usize + step) % edges.len();
    }
    distance
}

fn main() {
    let road = |number: u32| Road {
        name: [number as u8; 200],
        length: number % 100,
        surveyed: number.into(),
    };
    let edge = |number: u32| Edge { weight: road(number), next: number.wrapping_mul(2654435761) >> 8 };
    let edges: Vec<_> = (0..200_000).map(edge).collect();
    let spare = vec![Road { name: [1; 200], surveyed: 2, length: 3 }; 2];
    println!("{} {} {}", travel(&edges, 6_000_000), edges[7].weight.name[3], spare[1].surveyed);
}

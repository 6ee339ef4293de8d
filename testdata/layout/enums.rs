//! Rust layouts: reordered fields, tags, niches and zero-sized fields.

use std::hint::black_box;

#[repr(u8)]
pub enum Op {
    Push(u64),
    Jump { to: u32 },
    Halt,
}

pub struct Machine {
    pub flag: bool,
    pub stack: Vec<u64>,
    pub next: Option<Box<Machine>>,
    pub pair: ((), u32),
    pub ops: [Op; 2],
}

fn main() {
    let ops = [Op::Push(1), Op::Jump { to: 2 }];
    let machine = Machine { flag: true, stack: Vec::new(), next: None, pair: ((), 3), ops };
    black_box((&machine, Op::Halt));
}

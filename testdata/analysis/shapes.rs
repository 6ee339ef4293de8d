//! Enums, slices, tuples, smart pointers, trait objects and closures.
#![allow(dead_code)]

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

#[repr(u8)]
pub enum Op { Push(u64), Jump { to: u32 }, Halt }
#[unsafe(no_mangle)]
pub fn cost(op: &Op) -> u64 { match op { Op::Push(v) => *v, Op::Jump { to } => *to as u64, Op::Halt => 0 } }
//= cost: shapes::Op+0 (discriminant); shapes::Op+8 Push.0; shapes::Op+4 Jump.to

#[unsafe(no_mangle)]
pub fn second(t: &((), u32)) -> u32 { t.1 }
//= second: ((), u32)+0 1

#[repr(C)]
pub struct Rec { id: u64, val: u64 }
#[unsafe(no_mangle)]
pub fn slice(s: &[Rec]) -> u64 { s[0].val }
//= slice: shapes::Rec+8 val

pub struct Mixed { small: u8, big: u64, middle: u32 }
#[unsafe(no_mangle)]
pub fn reordered(m: &Mixed) -> u8 { m.small }
//= reordered: shapes::Mixed+12 small

#[repr(C)]
pub struct Node { value: u64, next: Option<Box<Node>> }
#[unsafe(no_mangle)]
pub fn list(mut node: &Node) -> u64 {
    while let Some(next) = &node.next { node = next; }
    node.value
}
//= list: shapes::Node+8 next.Some.0; shapes::Node+0 value

#[repr(C)]
pub struct Holder { boxed: Box<Rec>, shared: Arc<Rec>, items: Vec<Rec>, queue: VecDeque<Rec> }
#[unsafe(no_mangle)]
pub fn boxed(h: &Holder) -> u64 { h.boxed.val }
//= boxed: shapes::Holder+0 boxed; shapes::Rec+8 val
#[unsafe(no_mangle)]
pub fn shared(h: &Holder) -> u64 { h.shared.val }
//~ shared: *ArcInner<shapes::Rec>+24 data.val
#[unsafe(no_mangle)]
pub fn indexed(h: &Holder, i: usize) -> u64 { h.items[i].val }
//~ indexed: shapes::Rec+8 val; shapes::Holder+32 items.len
#[unsafe(no_mangle)]
pub fn summed(h: &Holder) -> u64 { h.items.iter().fold(0, |sum, rec| sum.wrapping_mul(3) ^ rec.val) }
//~ summed: shapes::Rec+8 val
#[unsafe(no_mangle)]
pub fn queued(h: &Holder, i: usize) -> u64 { h.queue[i].val }
//~ queued: shapes::Rec+8 val
#[unsafe(no_mangle)]
pub fn mapped(map: &HashMap<u64, Rec>, key: u64) -> u64 { map.get(&key).map_or(0, |rec| rec.val) }
//~ mapped: *val

pub trait Weigh { fn weight(&self) -> u64; }
impl Weigh for Rec {
    #[inline(never)]
    fn weight(&self) -> u64 { self.val + 1 }
}
#[unsafe(no_mangle)]
pub fn erase(rec: &Rec) -> &dyn Weigh { rec }
//= weight: shapes::Rec+8 val

#[unsafe(no_mangle)]
pub fn closure(rec: &Rec) -> Box<dyn Fn() -> u64 + '_> { Box::new(move || rec.id + 2) }
//~ closure::{{closure}}: shapes::Rec+0 id

#[inline(never)]
fn halves(recs: &[Rec]) -> (&Rec, &Rec) { std::hint::black_box((&recs[0], &recs[recs.len() / 2])) }
#[unsafe(no_mangle)]
pub fn pair(recs: &[Rec]) -> u64 { let (a, b) = halves(recs); a.id + b.val }
//= pair: shapes::Rec+0 id; shapes::Rec+8 val

#[repr(u8)]
pub enum Amount { Whole(u64), Small(u32, u32, u32) }
#[unsafe(no_mangle)]
pub fn low_half(a: &Amount) -> u32 { match a { Amount::Whole(n) => *n as u32, Amount::Small(_, b, _) => *b } }
//= low_half: ?shapes::Amount+0 (discriminant); shapes::Amount+8 {Whole.0|Small.1}

#[repr(u64)]
pub enum Shape { Circle { radius: u64 }, Square { side: u64 }, Line { length: u64 } }
#[unsafe(no_mangle)]
pub fn grow(shape: &mut Shape) {
    match shape { Shape::Circle { radius } => *radius += 3, Shape::Square { side } => *side ^= 5, Shape::Line { length } => *length <<= 2 }
}
//~ grow: shapes::Shape+0 (discriminant); shapes::Shape+8 Circle.radius; shapes::Shape+8 Square.side; shapes::Shape+8 Line.length

#[repr(C)]
pub struct Span { start: u64, end: u64 }
pub enum Boxed { Rec(Box<Rec>), Span(Box<Span>) }
#[unsafe(no_mangle)]
pub fn unboxed(boxed: &mut Boxed) {
    match boxed { Boxed::Rec(rec) => rec.val += 3, Boxed::Span(span) => span.start ^= 5 }
}
//~ unboxed: shapes::Rec+8 val; shapes::Span+0 start

#[repr(C)]
pub struct Reading { level: f64, count: f32, state: u8, mode: u8 }
#[unsafe(no_mangle)]
pub fn neighbours(readings: &[Reading], mut sum: u64) -> u64 {
    for pair in readings.windows(2) {
        sum = sum * 31 + pair[1].level as u64;
        if sum & 15 != 0 && pair[1].mode > 51 { sum = (sum * 85) ^ (sum >> 3) }
        sum += pair[1].count as u64;
    }
    sum
}
//= neighbours: shapes::Reading+0 level; shapes::Reading+8 count; shapes::Reading+13 mode

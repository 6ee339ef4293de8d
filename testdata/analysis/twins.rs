//! Functions that rustc merges. Each `use_` function leads to one of them.
use std::hint::black_box;

pub struct Customer {
    age: u64,
    name: [u64; 7],
}
pub struct Order {
    price: u64,
    note: [u64; 7],
}
pub trait Keyed {
    fn key(&self) -> u64;
}
impl Keyed for Customer {
    fn key(&self) -> u64 {
        self.age
    }
}
impl Keyed for Order {
    fn key(&self) -> u64 {
        self.price
    }
}

#[inline(never)]
fn total<T: Keyed>(all: &[T], places: &[u32]) -> u64 {
    places.iter().map(|&at| all.get(at as usize).map_or(0, T::key)).sum()
}
#[inline(never)]
fn twice<T: Keyed>(all: &Vec<T>, places: &[u32]) -> u64 {
    total(all, places) ^ total(all, &places[1..])
}
#[inline(never)]
fn use_customers(all: &Vec<Customer>, places: &[u32]) -> u64 {
    twice(all, places) + 1
}
#[inline(never)]
fn use_orders(all: &Vec<Order>, places: &[u32]) -> u64 {
    twice(all, places) + 2
}

pub struct Circle {
    id: u32,
    radius: f64,
}
pub struct Square {
    name: u32,
    side: f64,
}
pub trait Shape {
    fn extent(&self) -> f64;
}
impl Shape for Circle {
    fn extent(&self) -> f64 {
        self.radius * 3.5
    }
}
impl Shape for Square {
    fn extent(&self) -> f64 {
        self.side * 3.5
    }
}

fn main() {
    let n = black_box(1u32 << 18);
    let customers: Vec<_> = (0..n).map(|i| Customer { age: i.into(), name: [0; 7] }).collect();
    let orders: Vec<_> = (0..n).map(|i| Order { price: i.into(), note: [1; 7] }).collect();
    let places: Vec<u32> = (0..n).map(|i| i.wrapping_mul(2654435761) % n).collect();
    for round in 0..black_box(48) {
        black_box(match round % 4 {
            0 => use_orders(black_box(&orders), &places),
            _ => use_customers(black_box(&customers), &places),
        });
    }
    let shapes: [&dyn Shape; 2] = [&Circle { id: 1, radius: 2.0 }, &Square { name: 2, side: 3.0 }];
    black_box(black_box(shapes).map(Shape::extent));
}

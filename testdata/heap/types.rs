// Allocates in the ways that Rust programs do. Each `//=` line gives a site's type, objects and bytes at the peak.
use std::collections::HashMap;
use std::hint::black_box;
use std::rc::Rc;

pub struct Node { pub next: Option<Box<Node>>, pub key: u64, pub mark: u8 }
pub struct Order { pub price: u64, pub count: u32 }
// It has the size of an order, so the two share their code for growing.
pub struct Trade { pub time: u64, pub venue: u32 }
pub struct Shared { pub values: [u64; 4] }

#[inline(never)]
fn push(next: Option<Box<Node>>, key: u64) -> Option<Box<Node>> {
    Some(Box::new(Node { next, key, mark: 1 })) //= types::Node, 1000, 24000
}

#[inline(never)]
fn order(orders: &mut Vec<Order>, price: u64) {
    orders.push(Order { price, count: 1 }); //= types::Order, 1024, 16384
}

#[inline(never)]
fn trade(trades: &mut Vec<Trade>, time: u64) {
    trades.push(Trade { time, venue: 7 }); //= types::Trade, 1024, 16384
}

#[inline(never)]
fn index(prices: &mut HashMap<u64, Order>, price: u64) {
    prices.insert(price, Order { price, count: 2 }); //= (u64, types::Order), 2048, 51216
}

#[inline(never)]
fn share(value: u64) -> Rc<Shared> {
    Rc::new(Shared { values: [value; 4] }) //= *Rc*<types::Shared>, 1000, 48000
}

#[inline(never)]
fn name(number: u64) -> String {
    format!("a name that has {number:08}") //= u8, *, *
}

fn main() {
    let (mut list, mut orders, mut trades, mut prices) = (None, Vec::new(), Vec::new(), HashMap::new());
    for number in 0..1000 {
        list = push(list, number);
        order(&mut orders, number);
        trade(&mut trades, number);
        index(&mut prices, number);
        std::mem::forget(black_box((share(number), name(number))));
    }
    let last = vec![1_u32; black_box(100_000)]; //= u32, 100000, 400000
    black_box((&list, &orders, &trades, &prices, &last));
}

//! Standard collections. Run with the name of an owner, it spends its time on that owner's data.

use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;
use std::rc::Rc;
use std::sync::Arc;

const COUNT: usize = 1 << 16;

#[derive(Clone)]
struct Order {
    price: usize,
    _note: [u8; 120],
}

const ORDER: Order = Order { price: 0, _note: [1; 120] };

#[derive(Default)]
struct Shop {
    by_name: HashMap<String, usize>,
    by_alias: HashMap<String, usize>,
    prices: BTreeMap<usize, usize>,
    orders: Vec<Order>,
    boxed: Vec<Box<Order>>,
    counted: Vec<Rc<Order>>,
    shared: Arc<Vec<Order>>,
    text: String,
}

fn key(number: usize) -> String {
    format!("key {}", number % (COUNT * 2))
}

#[inline(never)]
fn bump(map: &mut HashMap<String, usize>, number: usize) -> usize {
    *map.entry(key(number)).or_default()
}

#[inline(never)]
fn filled<T>(list: &mut Vec<T>, item: fn() -> T) {
    list.resize_with(COUNT, item);
}

#[inline(never)]
fn visit(shop: &mut Shop, mode: usize, number: usize) -> usize {
    match mode {
        0 => bump(&mut shop.by_name, number) * 2,
        1 => bump(&mut shop.by_alias, number) * 3,
        2 => *shop.prices.entry(number % (COUNT * 4)).or_default(),
        3 => shop.orders[number % COUNT].price,
        4 => shop.boxed[number % COUNT].price,
        5 => shop.counted[number % COUNT].price,
        6 => shop.shared[number % COUNT].price,
        _ => shop.text.as_bytes()[number % (COUNT * 256)].into(),
    }
}

fn main() {
    let members = ["by_name", "by_alias", "prices", "orders", "boxed", "counted", "shared", "text"];
    let owners = members.map(|member| format!("Shop.{member}"));
    let Some(mode) = std::env::args().nth(1).and_then(|wanted| owners.iter().position(|it| *it == wanted)) else {
        return println!("{}", owners.join("\n"));
    };
    let mut shop = Shop::default();
    match mode {
        3 => filled(&mut shop.orders, || ORDER),
        4 => filled(&mut shop.boxed, || Box::new(ORDER)),
        5 => filled(&mut shop.counted, || Rc::new(ORDER)),
        6 => shop.shared = Arc::new(vec![ORDER; COUNT]),
        7 => shop.text = "t".repeat(COUNT * 256),
        _ => {}
    }
    let mut seed: usize = 1;
    for _ in 0..if mode < 3 { 1_500_000 } else { 6_000_000 } {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1 + visit(black_box(&mut shop), mode, seed >> 33));
    }
    std::mem::forget(shop);
}

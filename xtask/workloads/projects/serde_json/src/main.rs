//! Parses a JSON object with so many keys, and looks them up at random.

fn main() {
    let count: u64 = std::env::args().nth(1).and_then(|text| text.parse().ok()).expect("a count");
    let key = |number: u64| format!("product-{}", number * 48271 % 2147483647);
    let entry = |number| format!(r#""{}": {{"price": {number}, "tags": ["new", "sale"]}}"#, key(number));
    let text = format!("{{{}}}", Vec::from_iter((0..count).map(entry)).join(","));
    let catalogue: serde_json::Value = serde_json::from_str(&text).expect("it is JSON");
    let price = |round: u64| catalogue[key(round * 7717 % count)]["price"].as_u64();
    println!("{}", (0..count * 4).filter_map(price).sum::<u64>());
}

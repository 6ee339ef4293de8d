//! Matches a few short lines so many times.

fn main() {
    let rounds: usize = std::env::args().nth(1).and_then(|text| text.parse().ok()).expect("a count");
    let lines = ["GET /index.html 200 5120", "POST /api/orders 201 77", "no request at all"];
    let request = regex::Regex::new(r"(GET|POST) ([^ ]+) ([0-9]+) ([0-9]+)").expect("it is valid");
    let path = |round: usize| Some(request.captures(lines[round % 3])?[2].len());
    println!("{}", (0..rounds * 3).filter_map(path).sum::<usize>());
}

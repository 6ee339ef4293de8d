//! A payment ledger. rustc orders fields to save space and knows nothing of their use, so the four
//! that every payment needs lie on different cache lines.

const ACCOUNTS: usize = 1 << 12;

#[derive(Default)]
struct Account {
    balance: i64,
    holder: String,
    address: String,
    iban: [u8; 24],
    overdraft: i64,
    statements: Vec<u64>,
    monthly_totals: [i64; 9],
    payments: u32,
    branch: [u32; 13],
    is_frozen: bool,
}

fn mix(number: u64) -> u64 {
    let product = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 29)
}

#[inline(never)]
fn settle(accounts: &mut [Account], payments: u64) -> u64 {
    let mut refused = 0;
    for payment in 0..payments {
        let account = &mut accounts[mix(payment) as usize % ACCOUNTS];
        let amount = (payment % 200) as i64 - 100;
        let is_allowed = !account.is_frozen & (account.balance + amount >= -account.overdraft);
        account.balance += amount * i64::from(is_allowed);
        account.payments += 1;
        refused += u64::from(!is_allowed);
    }
    refused
}

fn main() {
    let millions: u64 = std::env::args().nth(1).and_then(|text| text.parse().ok()).unwrap_or(200);
    let open = |number| Account { overdraft: 5000, is_frozen: number % 1000 == 0, ..Account::default() };
    let mut accounts: Vec<Account> = (0..ACCOUNTS).map(open).collect();
    let refused = settle(&mut accounts, millions * 1_000_000);
    let Account { holder, address, iban, statements, monthly_totals, branch, balance, .. } = &accounts[7];
    println!("{refused} refused; account 7 holds {balance}");
    std::hint::black_box((holder, address, iban, statements, monthly_totals, branch));
}

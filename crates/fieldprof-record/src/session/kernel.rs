//! Where the running kernel, its modules and its generated code lie, and which builds they are.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use fieldprof_perfdata::{BuildId, BuildIdEntry, CpuMode, Ksymbol, Mmap};
use hashbrown::HashSet;

use super::sink::Sink;
use crate::host::{Host, text};

/// kallsyms gives no lengths: generated code is taken to reach the next symbol, but no further than this.
const LONGEST_GENERATED: u64 = 1 << 20;

/// What to do about kernel addresses that read as zero.
pub fn hidden_addresses(machine: &Host) -> String {
    let remedy = match (machine.setting("kptr_restrict"), machine.setting("perf_event_paranoid")) {
        (Some(level @ 1..), _) => {
            format!("kernel.kptr_restrict is {level}; run `sudo sysctl kernel.kptr_restrict=0`")
        }
        (_, Some(level @ 2..)) => {
            format!("kernel.perf_event_paranoid is {level}; run `sudo sysctl kernel.perf_event_paranoid=1`")
        }
        _ => "/proc/kallsyms must be readable; record as root or with CAP_SYSLOG".into(),
    };
    format!("kernel addresses are hidden, so samples in the kernel cannot be given a type: {remedy}")
}

/// The little of `/proc/kallsyms` that a recording needs.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Symbols {
    text: u64,
    end: u64,
    generated: Vec<Ksymbol<'static>>,
}

impl Symbols {
    /// `None` if the addresses are hidden.
    pub fn read() -> Option<Self> {
        Self::parse(BufReader::with_capacity(1 << 16, File::open("/proc/kallsyms").ok()?))
    }

    /// Lines are `ADDRESS KIND NAME`, then `[OWNER]` outside the kernel's own image.
    fn parse(lines: impl BufRead) -> Option<Self> {
        let (mut symbols, mut outside) = (Self::default(), Vec::new());
        for line in lines.lines().map_while(Result::ok) {
            let mut fields = line.split_ascii_whitespace();
            let (address, name) = (u64::from_str_radix(fields.next()?, 16).ok()?, fields.nth(1)?);
            match (name, fields.next()) {
                ("_text", None) if address == 0 => return None,
                ("_text", None) => symbols.text = address,
                ("_etext" | "_end", None) => symbols.end = symbols.end.max(address),
                (_, None) => {}
                (_, Some(owner)) => {
                    outside.push(address);
                    let is_bpf = owner == "[bpf]";
                    if is_bpf || owner.starts_with("[__builtin__") {
                        let mut symbol = Ksymbol::new(address, 0, name.to_owned());
                        symbol.is_bpf = is_bpf;
                        symbols.generated.push(symbol);
                    }
                }
            }
        }
        outside.sort_unstable();
        for symbol in &mut symbols.generated {
            let next = outside.get(outside.partition_point(|&address| address <= symbol.start));
            symbol.length = next.map_or(u64::MAX, |next| next - symbol.start).min(LONGEST_GENERATED) as u32;
        }
        (symbols.text != 0 && symbols.end > symbols.text).then_some(symbols)
    }

    /// As perf does, names the mapping after the symbol whose address stands in for its file offset.
    pub fn write(&self, sink: &mut Sink) -> io::Result<()> {
        let mmap =
            Mmap::kernel(self.text, self.end - self.text, self.text, Path::new("[kernel.kallsyms]_text"));
        write_mapping(sink, mmap, "[kernel.kallsyms]", "/sys/kernel/notes")?;
        self.generated.iter().try_for_each(|symbol| sink.write(|writer| writer.ksymbol(symbol)))
    }
}

/// The modules that the recording knows of. The kernel does not report new ones, so we keep looking.
#[derive(Default)]
pub struct Modules {
    listing: String,
    known: HashSet<(String, u64)>,
}

impl Modules {
    pub fn write_new(&mut self, sink: &mut Sink) -> io::Result<()> {
        let listing = text("/proc/modules").unwrap_or_default();
        if listing == self.listing {
            return Ok(());
        }
        let modules = parse_modules(&listing);
        for &(name, start, length) in
            modules.iter().filter(|module| !self.known.contains(&(module.0.into(), module.1)))
        {
            let label = format!("[{name}]");
            let notes = format!("/sys/module/{name}/notes/.note.gnu.build-id");
            write_mapping(sink, Mmap::kernel(start, length, 0, Path::new(&label)), &label, &notes)?;
        }
        self.known = modules.iter().map(|module| (module.0.into(), module.1)).collect();
        self.listing = listing;
        Ok(())
    }
}

/// Each module's name, start and length, from lines `NAME SIZE USERS DEPENDANTS STATE ADDRESS`.
fn parse_modules(listing: &str) -> Vec<(&str, u64, u64)> {
    let mut modules: Vec<_> = listing.lines().filter_map(parse_module).collect();
    modules.sort_by_key(|module| module.1);
    // The size includes data that lies elsewhere, so it can reach into the next module.
    for next in 1..modules.len() {
        modules[next - 1].2 = modules[next - 1].2.min(modules[next].1 - modules[next - 1].1);
    }
    modules
}

fn parse_module(line: &str) -> Option<(&str, u64, u64)> {
    let [name, size, _, _, state, address, ..] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
    let start = u64::from_str_radix(address.strip_prefix("0x")?, 16).ok()?;
    // A module that is still loading has no notes in sysfs yet.
    (start != 0 && state != "Loading").then_some((name, start, size.parse().ok()?))
}

fn write_mapping(sink: &mut Sink, mut mmap: Mmap, name: &str, notes: &str) -> io::Result<()> {
    let noted = fs::read(notes).ok().and_then(|notes| fieldprof_image::BuildId::from_notes(&notes));
    mmap.build_id = noted.and_then(|id| BuildId::new(id.as_bytes()));
    sink.write(|writer| writer.mmap(&mmap))?;
    let Some(id) = mmap.build_id else { return Ok(()) };
    sink.write(|writer| writer.build_id(BuildIdEntry::new(name, id, CpuMode::Kernel)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_code_ends_at_the_next_symbol() {
        let kallsyms = "ffffffff9a000000 T _text\nffffffff9b000000 T _etext\nffffffffc0002000 t f\t[xfs]\n\
                        ffffffffc0001000 t bpf_prog_1_filter\t[bpf]\n";
        let symbols = Symbols::parse(kallsyms.as_bytes()).unwrap();
        assert_eq!((symbols.text, symbols.end), (0xffff_ffff_9a00_0000, 0xffff_ffff_9b00_0000));
        let [program] = &symbols.generated[..] else { panic!("{symbols:?}") };
        assert_eq!((&*program.name, program.length, program.is_bpf), ("bpf_prog_1_filter", 0x1000, true));
    }

    #[test]
    fn hidden_addresses_are_noticed() {
        assert_eq!(Symbols::parse("0000000000000000 T _text\n0000000000000000 T _etext\n".as_bytes()), None);
        assert_eq!(parse_modules("brd 16384 0 - Live 0x0000000000000000"), []);
    }

    #[test]
    fn modules_do_not_overlap() {
        let listing =
            "xfs 20480 1 - Live 0xc0003000 (E)\nbrd 16384 0 - Live 0xc0001000\nnew 1 0 - Loading 0xc1000000";
        assert_eq!(parse_modules(listing), [("brd", 0xc000_1000, 0x2000), ("xfs", 0xc000_3000, 20480)]);
    }
}

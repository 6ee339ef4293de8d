//! Prints the member that an instruction accesses, and the evidence for it.
//!
//! ```text
//! cargo run -p fieldprof-program --example type_instruction -- ./server 0x11a4
//! ```

use std::error::Error;
use std::sync::Arc;

use fieldprof_image::Image;
use fieldprof_program::Program;
use fieldprof_types::TypeGraph;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, address] = &arguments[..] else { return Err("usage: type_instruction BINARY ADDRESS".into()) };
    // A link-time address, as objdump prints it.
    let address = u64::from_str_radix(address.trim_start_matches("0x"), 16)?;

    let program = Program::new(Arc::new(Image::open(path)?));
    let debug = program.debug().ok_or("the binary has no debug info; build it with -g")?;
    // The whole function is analysed once; asking for its other instructions costs nothing more.
    let analysis = program.analyse(address).map_err(|reason| reason.label())?;
    let access = analysis.access_at(address).ok_or("no instruction that accesses memory starts there")?;

    println!("{}", program.disassemble(address).unwrap_or_default());
    let verb = if access.is_store { "stores to" } else { "loads" };
    match &access.target {
        Ok(target) => {
            let (ty, member) = (debug.name(target.ty), &target.member);
            println!("{verb} {ty}, member {} at offset {}", member.text, member.offset);
        }
        Err(reason) => println!("{verb} data of no known type: {}", reason.label()),
    }
    for step in program.explain(address) {
        println!("  {:#x}: {}", step.address, step.text);
    }
    Ok(())
}

//! Prints the members and holes of a type.
//!
//! ```text
//! cargo run -p fieldprof-types --example layout -- ./server conn
//! ```

use std::error::Error;
use std::sync::Arc;

use fieldprof_image::Image;
use fieldprof_types::DebugInfo;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, name] = &arguments[..] else { return Err("usage: layout BINARY TYPE".into()) };

    let image = Arc::new(Image::open(path)?);
    let debug = DebugInfo::new(image)?.ok_or("the binary has no debug info; build it with -g")?;
    // One name may mean several types, such as a template's instances.
    let layouts: Vec<_> = debug.types_named(name).into_iter().filter_map(|id| debug.layout(id)).collect();
    if layouts.is_empty() {
        return Err(format!("no such type; the nearest are {:?}", debug.suggestions(name)).into());
    }

    for layout in layouts {
        println!("{}: {} bytes, aligned to {}", layout.name, layout.size, layout.alignment);
        for member in &layout.members {
            println!("{:6} {:6}  {}: {}", member.offset(), member.size, member.label(), member.type_name());
        }
        for gap in layout.gaps() {
            println!("{} bits are unused at offset {}", gap.bit_size, gap.bit_offset / 8);
        }
    }
    Ok(())
}

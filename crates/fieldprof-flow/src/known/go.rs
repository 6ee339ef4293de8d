//! Go's run-time, which keeps the program's data behind pointers of no type.

use super::routine::Routine;

/// What the pointer that a function returns leads to, given the type descriptor that it is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Yield {
    Object,
    /// The descriptor is a map's.
    MapElement,
}

pub(crate) fn yield_of(symbol: &str) -> Option<Yield> {
    const MAKERS: [&str; 7] =
        ["newobject", "newarray", "makeslice", "growslice", "mallocgc", "convT", "convTnoptr"];
    let name = symbol.strip_prefix("runtime.")?;
    if name.starts_with("mapaccess") || name.starts_with("mapassign") {
        return Some(Yield::MapElement);
    }
    let is_maker = |maker: &&str| name == *maker || !maker.starts_with("conv") && name.starts_with(maker);
    MAKERS.iter().any(is_maker).then_some(Yield::Object)
}

/// Such a function takes a map's descriptor, the map, and an iterator that starts with pointers to the
/// present key and element.
pub(crate) fn starts_iteration(symbol: &str) -> bool {
    matches!(symbol, "runtime.mapiterinit" | "runtime.mapIterStart")
}

pub(crate) fn routine(symbol: &str) -> Option<Routine> {
    if let Some(method) = symbol.strip_prefix("internal/").unwrap_or(symbol).strip_prefix("sync.(*Mutex).") {
        let name = if method.to_lowercase().starts_with("unlock") { "Mutex.Unlock" } else { "Mutex.Lock" };
        return Some(Routine::lock(name));
    }
    let name = symbol.strip_prefix("runtime.")?;
    let (reader, writer) = (Routine::reader, |name, source, length| Routine {
        writes: true,
        ..Routine::reader(name, source, length)
    });
    let container =
        |name, object, writes| Routine { object, writes, is_container: true, ..reader(name, None, None) };
    Some(match name {
        "memmove" => writer("memmove", Some(1), Some(2)),
        "memclrNoHeapPointers" | "memclrHasPointers" => writer("memclr", None, Some(1)),
        "typedmemmove" => Routine { object: 1, ..writer("memmove", Some(2), None) },
        "typedmemclr" => Routine { object: 1, ..writer("memclr", None, None) },
        "typedslicecopy" => Routine { object: 1, ..writer("memmove", Some(3), None) },
        "memequal" => reader("memequal", Some(1), Some(2)),
        "cmpstring" => reader("cmpstring", Some(2), None),
        "memhash" => reader("memhash", None, Some(2)),
        "memhash32" | "memhash64" => reader("memhash", None, None),
        "strhash" => reader("strhash", None, None),
        "chansend1" | "selectnbsend" => container("chansend", 0, true),
        "chanrecv1" | "chanrecv2" => container("chanrecv", 0, true),
        "mapiterinit" | "mapIterStart" => container("maprange", 1, false),
        "mapclear" => container("mapclear", 1, true),
        _ if name.starts_with("mapaccess") => container("mapaccess", 1, false),
        _ if name.starts_with("mapassign") => container("mapassign", 1, true),
        _ if name.starts_with("mapdelete") => container("mapdelete", 1, true),
        _ => return None,
    })
}

/// Whether a function may work for one of those routines, or for the collector.
pub(crate) fn is_run_time(symbol: &str) -> bool {
    const PREFIXES: [&str; 8] =
        ["runtime.", "internal/", "sync.", "type:.", "type..", "aeshashbody", "cmpbody", "memeqbody"];
    symbol == "gcWriteBarrier" || PREFIXES.iter().any(|prefix| symbol.starts_with(prefix))
}

/// Whether a symbol is part of Go's garbage collector. What such a function calls is, too.
pub fn is_collector(symbol: &str) -> bool {
    const PARTS: &str = "gc (*gc scan (*scav mark greyobject findObject tryDeferToSpanScan (*spanQueue) wb \
        bulkBarrier sweep (*sweep bgsweep bgscavenge";
    let is_part = |name: &str| PARTS.split_whitespace().any(|part| name.starts_with(part));
    symbol == "gcWriteBarrier"
        || symbol.starts_with("internal/runtime/gc/")
        || symbol.strip_prefix("runtime.").is_some_and(is_part)
}

pub(crate) fn never_returns(symbol: &str) -> bool {
    symbol.strip_prefix("runtime.").is_some_and(|name| {
        let is_panic = name.starts_with("panic") && !name.starts_with("panicCheck");
        is_panic || name.starts_with("goPanic") || matches!(name, "gopanic" | "throw" | "fatal")
    })
}

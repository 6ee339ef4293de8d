//! Quick looks at the code that a function calls, jumps to or is called from.

use fieldprof_isa::{Control, Destination, Helper, Interest, Reference, ReferenceKind, RegisterSet, Stub};

use crate::binary::{Binary, Sketch, Slot};

/// Enough bytes for a PLT entry or a kernel's feature test.
const STUB_LENGTH: u64 = 32;
/// How many functions are looked at to learn which registers a call leaves alone.
const MOST_SKETCHES: usize = 24;

fn stub(binary: &dyn Binary, address: u64) -> &[u8] {
    binary.bytes_in(address..address.saturating_add(STUB_LENGTH))
}

impl Sketch {
    pub fn read(binary: &dyn Binary, entry: u64) -> Self {
        let architecture = binary.architecture();
        let clobbered = architecture.convention(Default::default()).clobbered;
        let (slot, veneer) = match architecture.stub(stub(binary, entry), entry) {
            Some(Stub::Slot(slot)) => (Some(slot), None),
            Some(Stub::Veneer(target)) => (None, Some(target)),
            None => (None, None),
        };
        let opaque = Self { writes: clobbered, callees: Vec::new(), may_return: true, slot, veneer };
        let range = binary.symbol_at(entry).map(|symbol| symbol.1).filter(|range| range.start == entry);
        let (Some(range), None) = (range, slot.or(veneer)) else { return opaque };
        let mut sketch = Self { writes: RegisterSet::NONE, may_return: false, ..opaque.clone() };
        // Whether control leaves in a way that is not followed, as by running off the end.
        let mut is_open = true;
        architecture.skim(binary.bytes_in(range.clone()), entry, &mut |instruction| {
            sketch.writes |= instruction.writes & clobbered;
            match instruction.control {
                Control::Undecodable | Control::Jump(Destination::Indirect(_)) => {
                    (sketch.writes, sketch.may_return) = (clobbered, true)
                }
                Control::Return => sketch.may_return = true,
                Control::Call(Destination::Indirect(_)) => sketch.writes = clobbered,
                Control::Call(Destination::Direct(target)) if !range.contains(&target) => {
                    sketch.callees.push(target)
                }
                Control::Jump(Destination::Direct(target)) | Control::Branch(target)
                    if !range.contains(&target) =>
                {
                    sketch.may_return = true;
                    sketch.callees.push(target);
                }
                _ => {}
            }
            if !instruction.is_padding {
                is_open = matches!(instruction.control, Control::Next | Control::Branch(_));
            }
            match (sketch.writes == clobbered, sketch.may_return) {
                (false, _) => Interest::Everything,
                (true, false) => Interest::Control,
                (true, true) => Interest::Nothing,
            }
        });
        sketch.callees.sort_unstable();
        sketch.callees.dedup();
        if is_open { opaque } else { sketch }
    }
}

/// The registers, of those that a call may change, that a local function and all that it calls do change.
pub(crate) fn clobbers(binary: &dyn Binary, entry: u64, clobbered: RegisterSet) -> RegisterSet {
    let (mut reached, mut next, mut writes) =
        (smallvec::SmallVec::<[u64; MOST_SKETCHES]>::from_elem(entry, 1), 0, RegisterSet::NONE);
    while let Some(&function) = reached.get(next) {
        next += 1;
        let helper = binary.symbol_at(function).and_then(|(name, _)| binary.architecture().helper(name));
        if matches!(helper, Some(Helper::Hook | Helper::ReturnThunk)) {
            continue;
        }
        let sketch = binary.sketch(function);
        writes |= sketch.writes;
        if writes == clobbered || helper.is_some() || reached.len() + sketch.callees.len() > MOST_SKETCHES {
            return clobbered;
        }
        for &callee in &sketch.callees {
            if !reached.contains(&callee) {
                reached.push(callee);
            }
        }
    }
    writes
}

/// Where a few instructions outside any function jump to, such as a kernel's test for a CPU feature.
pub(crate) fn stub_exits(binary: &dyn Binary, address: u64) -> Vec<u64> {
    let mut exits = Vec::new();
    binary.architecture().skim(stub(binary, address), address, &mut |instruction| {
        if let Control::Branch(target) | Control::Jump(Destination::Direct(target)) = instruction.control {
            exits.push(target);
        }
        let goes_on = matches!(instruction.control, Control::Next | Control::Branch(_));
        if goes_on { Interest::Control } else { Interest::Nothing }
    });
    exits
}

/// The target, if the bytes before an address look like a direct call.
pub(crate) fn direct_call_before(binary: &dyn Binary, address: u64) -> Option<u64> {
    let start = address.checked_sub(binary.architecture().platform().direct_call_length)?;
    let mut found = None;
    binary.architecture().skim(binary.bytes_in(start..address), start, &mut |instruction| {
        if let Control::Call(Destination::Direct(target)) = instruction.control {
            found = Some(target);
        }
        Interest::Nothing
    });
    found.map(|target| past_veneer(binary, target))
}

pub(crate) fn past_veneer(binary: &dyn Binary, address: u64) -> u64 {
    match binary.architecture().stub(stub(binary, address), address) {
        Some(Stub::Veneer(target)) => target,
        _ => address,
    }
}

/// The nearest place that looks like a direct call or jump to a local function, and is wanted.
pub(crate) fn call_near(binary: &dyn Binary, entry: u64, is_wanted: impl Fn(u64) -> bool) -> Option<u64> {
    const CHUNK: u64 = 4096;
    /// A local function's callers are in its own unit, and few units have more code than this.
    const REACH: u64 = 1 << 20;
    let section = binary.section_around(entry)?;
    let chunks = (0..REACH)
        .step_by(CHUNK as usize)
        .flat_map(|away| [entry.checked_add(away), entry.checked_sub(away + CHUNK)]);
    chunks.flatten().find_map(|start| {
        // A little more, for an instruction that lies across the chunk's end.
        let range = start.max(section.start)..start.saturating_add(CHUNK + STUB_LENGTH).min(section.end);
        let mut found = None;
        binary.architecture().references(binary.bytes_in(range.clone()), range.start, &mut |reference| {
            let Reference { target, from, kind, is_through_slot } = reference;
            if target == entry && kind != ReferenceKind::Address && !is_through_slot && is_wanted(from) {
                found.get_or_insert(from);
            }
        });
        found
    })
}

/// Shows the places in a section that seem to name a function of this binary, with that function as their target.
pub fn references(binary: &dyn Binary, section: u64, mut visit: impl FnMut(Reference)) {
    let code = binary.bytes_at(section).unwrap_or_default();
    binary.architecture().references(code, section, &mut |reference| match reference
        .is_through_slot
        .then(|| binary.slot_at(reference.target))
    {
        None => visit(reference),
        Some(Some(Slot::Address(target))) => visit(Reference { target, ..reference }),
        Some(_) => {}
    });
}

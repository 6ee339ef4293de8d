//! From decoded instructions to effects.

use iced_x86::{
    ConditionCode, FlowControl, Instruction, InstructionInfo, InstructionInfoFactory, InstructionInfoOptions,
    MemorySize, Mnemonic as M, OpAccess, OpKind,
};

use super::abi::{FRAME_POINTER, RAX, RDI, RDX, RSI, SCRATCH, STACK_POINTER};
use super::bits::masked_bits;
use super::operand::{self, Operand, operand};
use super::vector;
use crate::architecture::CodeSource;
use crate::effect::{Body, Control, Destination, Effect, MemoryOperand, Operation, Sum, Traits};
use crate::effort::Effort;
use crate::registers::RegisterSet;

pub(super) fn lower(binary: &dyn CodeSource, instructions: &[Instruction]) -> Body {
    let mut factory = InstructionInfoFactory::new();
    let mut operations = Vec::with_capacity(instructions.len());
    let mut effects = Vec::with_capacity(instructions.len() * 3 / 2);
    let is_movable = binary.is_position_independent();
    // A store that is yet to come, and the bits that it changes.
    let mut changed_bits: Option<(usize, u64)> = None;
    for (index, instruction) in instructions.iter().enumerate() {
        let info = factory.info_options(instruction, InstructionInfoOptions::NO_MEMORY_USAGE);
        let mut memory = memory(instruction, info, is_movable);
        if let Some(memory) = memory.as_mut().filter(|_| !instruction.is_string_instruction()) {
            let (bits, store) = masked_bits(&instructions[index..], memory.width).unzip();
            memory.bits = changed_bits.take_if(|it| it.0 == index).map(|it| it.1).or(bits);
            changed_bits = store.flatten().map(|distance| index + distance).zip(bits).or(changed_bits);
        }
        let first_effect = effects.len() as u32;
        let control = control(instruction);
        if let Control::Call(Destination::Indirect(SCRATCH)) | Control::Jump(Destination::Indirect(SCRATCH)) =
            control
        {
            let is_loaded = operand(instruction, 0) == Operand::Memory;
            effects.push(if is_loaded { Effect::Load(SCRATCH, 0) } else { Effect::Unknown(SCRATCH) });
        }
        match control {
            Control::Call(_) => effects.extend([Effect::Result(RAX), Effect::Result(RDX)]),
            Control::Undecodable => {
                effects.extend((0..SCRATCH).filter(|&r| r != STACK_POINTER).map(Effect::Unknown))
            }
            Control::Next if arithmetic(instruction, is_movable, &mut effects) => {}
            Control::Next
                if transfer(instruction, &mut effects) || vector::lower(instruction, &mut effects) => {}
            Control::Next => {
                clobber(instruction, info, memory.is_some_and(|memory| memory.is_store), &mut effects)
            }
            _ => {}
        }
        operations.push(Operation {
            address: instruction.ip(),
            length: instruction.len().max(1) as u8,
            control,
            memory,
            effects: first_effect..effects.len() as u32,
            traits: traits(instruction, info, control),
            writes: written_registers(info),
            reads: read_registers(info),
        });
    }
    Body {
        operations,
        effects,
        jump_tables: Vec::new(),
        effort: Effort::for_instructions(instructions.len()),
    }
}

pub(super) fn written_registers(info: &InstructionInfo) -> RegisterSet {
    let written = info.used_registers().iter().filter(|used| operand::writes(used.access()));
    written.filter_map(|used| operand::general(used.register())).collect()
}

fn read_registers(info: &InstructionInfo) -> RegisterSet {
    let read = info.used_registers().iter().filter(|used| used.access() != OpAccess::Write);
    read.filter_map(|used| operand::general(used.register())).collect()
}

fn traits(instruction: &Instruction, info: &InstructionInfo, control: Control) -> Traits {
    let mnemonic = instruction.mnemonic();
    let has_memory = instruction.op0_kind() == OpKind::Memory || instruction.op1_kind() == OpKind::Memory;
    let fuses_with_branch = matches!(mnemonic, M::Cmp | M::Test)
        || (matches!(mnemonic, M::Add | M::Sub | M::And) && instruction.op0_kind() == OpKind::Register);
    Traits {
        is_padding: matches!(mnemonic, M::Nop | M::Int3),
        is_repeated: instruction.is_string_instruction()
            && (instruction.has_rep_prefix() || instruction.has_repne_prefix()),
        uses_stack: matches!(mnemonic, M::Push | M::Pop | M::Ret | M::Leave | M::Pushfq | M::Popfq),
        compares: matches!(mnemonic, M::Cmp | M::Test),
        fuses_with_branch,
        is_only_tested: fuses_with_branch,
        computes: instruction.rflags_modified() != 0,
        sets_flags: instruction.rflags_modified() != 0,
        reads_flags: instruction.rflags_read() != 0,
        adds_constant: match mnemonic {
            M::Add | M::Sub => instruction.try_immediate(1).is_ok(),
            M::Lea => instruction.memory_index() == iced_x86::Register::None,
            _ => matches!(mnemonic, M::Inc | M::Dec),
        },
        is_branch: matches!(control, Control::Branch(_)),
        is_call: matches!(control, Control::Call(_)),
        reads_before_storing: has_memory
            && matches!(info.op0_access(), OpAccess::ReadWrite | OpAccess::ReadCondWrite),
        is_undecodable: control == Control::Undecodable,
    }
}

/// The memory that an instruction reads or writes, apart from the stack's top.
fn memory(instruction: &Instruction, info: &InstructionInfo, is_movable: bool) -> Option<MemoryOperand> {
    let size = instruction.memory_size();
    let plain = |address, is_store| MemoryOperand::new(address, size.size() as u32, is_store);
    let position_of =
        |wanted: OpKind| (0..instruction.op_count()).find(|&at| instruction.op_kind(at) == wanted);
    if instruction.is_string_instruction() {
        let source = position_of(OpKind::MemorySegRSI).map(|_| RSI);
        return Some(match position_of(OpKind::MemoryESRDI) {
            Some(position) => MemoryOperand {
                source,
                ..plain(Sum::register(RDI), operand::writes(info.op_access(position)))
            },
            None => plain(Sum::register(source?), false),
        });
    }
    let access = info.op_access(position_of(OpKind::Memory)?);
    let is_prefetch = matches!(
        instruction.mnemonic(),
        M::Prefetcht0
            | M::Prefetcht1
            | M::Prefetcht2
            | M::Prefetchnta
            | M::Prefetchw
            | M::Prefetch
            | M::Clflush
            | M::Clflushopt
            | M::Clwb
    );
    if matches!(access, OpAccess::None | OpAccess::NoMemAccess) && !is_prefetch {
        return None;
    }
    let memory = plain(operand::address(instruction, is_movable), operand::writes(access));
    let width = if is_prefetch { 0 } else { memory.width };
    Some(MemoryOperand {
        width,
        first_width: width,
        is_float: matches!(size, MemorySize::Float32 | MemorySize::Float64 | MemorySize::Float80),
        ..memory
    })
}

pub(super) fn control(instruction: &Instruction) -> Control {
    let destination = || match operand(instruction, 0) {
        _ if instruction.op0_kind() == OpKind::NearBranch64 => {
            Destination::Direct(instruction.near_branch_target())
        }
        Operand::Wide(register) => Destination::Indirect(register),
        _ => Destination::Indirect(SCRATCH),
    };
    match instruction.flow_control() {
        _ if instruction.is_invalid() => Control::Undecodable,
        FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => Control::Jump(destination()),
        FlowControl::ConditionalBranch => Control::Branch(instruction.near_branch_target()),
        FlowControl::XbeginXabortXend if instruction.mnemonic() == M::Xbegin => {
            Control::Branch(instruction.near_branch_target())
        }
        FlowControl::Call | FlowControl::IndirectCall if instruction.mnemonic() == M::Call => {
            Control::Call(destination())
        }
        FlowControl::Return => Control::Return,
        FlowControl::Exception => Control::Trap,
        _ => Control::Next,
    }
}

/// Adds the effects of an instruction that computes an address or index. Returns whether it is one.
fn arithmetic(instruction: &Instruction, is_movable: bool, effects: &mut Vec<Effect>) -> bool {
    use Operand::{Constant, Memory, Narrow, Wide};
    let [first, second, third] = [0, 1, 2].map(|position| operand(instruction, position));
    let (to, is_wide) = match first {
        Wide(to) => (to, true),
        Narrow(to) => (to, false),
        Memory
            if instruction.memory_size().size() == 8
                && matches!(second, Constant(_) | Wide(_) | Operand::Other) =>
        {
            (SCRATCH, true)
        }
        _ => return false,
    };
    let from = match second {
        Wide(from) | Narrow(from) => Some(from),
        Memory if is_wide && instruction.memory_size().size() == 8 => Some(SCRATCH),
        _ => None,
    };
    let signed = |value: i64| if is_wide { value } else { i64::from(value as i32) };
    let (same, zero) = (Sum::register(to), Sum::default());
    let sum = match (instruction.mnemonic(), second, from) {
        (M::Lea, ..) => operand::address(instruction, is_movable),
        (M::Mov, Constant(value), _) => Sum::constant(if is_wide { value } else { i64::from(value as u32) }),
        (M::Mov, _, Some(from)) if first != Memory && second != Memory => Sum::register(from),
        (M::Xor | M::Sub, ..) if first == second => zero,
        (M::Add, Constant(value), _) => same.plus(signed(value)),
        (M::Sub, Constant(value), _) => same.plus(signed(value).wrapping_neg()),
        (M::Add, _, Some(from)) => same.plus_multiple(from, 1),
        (M::Sub, _, Some(from)) => same.plus_multiple(from, -1),
        (M::Inc, ..) => same.plus(1),
        (M::Dec, ..) => same.plus(-1),
        (M::Neg, ..) => zero.plus_multiple(to, -1),
        (M::Not, ..) => zero.plus_multiple(to, -1).plus(-1),
        (M::Shl | M::Sal, Constant(count @ 0..31), _) => zero.plus_multiple(to, 1 << count),
        (M::Imul, _, Some(from)) if let Constant(factor) = third => zero.plus_multiple(from, factor as i32),
        (M::Imul, Memory, None) if let Constant(factor) = third => {
            effects
                .extend([Effect::Integer(to), Effect::SetNarrow(to, zero.plus_multiple(to, factor as i32))]);
            return true;
        }
        (M::And, Constant(mask), _) if first != Memory => {
            effects.push(Effect::Mask(to, if is_wide { mask } else { i64::from(mask as u32) }));
            return true;
        }
        (M::Movsxd, Narrow(from), _) => {
            effects.push(Effect::SetNarrow(to, Sum::register(from)));
            return true;
        }
        _ => return false,
    };
    let reads_memory = match instruction.mnemonic() {
        M::Lea | M::Mov => false,
        _ => first == Memory || second == Memory,
    };
    effects.extend(reads_memory.then_some(Effect::Load(SCRATCH, 0)));
    effects.push(if is_wide { Effect::Set(to, sum) } else { Effect::SetNarrow(to, sum) });
    effects.extend((first == Memory).then_some(Effect::Store(SCRATCH, 0)));
    true
}

/// Adds the effects of an instruction that moves whole pointers. Returns whether it is one.
fn transfer(instruction: &Instruction, effects: &mut Vec<Effect>) -> bool {
    use Effect::{Discard, Integer, Load, Pop, Push, Select, Set, SetNarrow, Store};
    use Operand::{Memory, Narrow, Wide};
    let copy = |to, from| Set(to, Sum::register(from));
    let is_conditional = instruction.condition_code() != ConditionCode::None;
    match (instruction.mnemonic(), operand(instruction, 0), operand(instruction, 1)) {
        (M::Mov, Wide(to), Memory) => effects.push(Load(to, 0)),
        (M::Mov | M::Movnti, Memory, Wide(from)) => effects.push(Store(from, 0)),
        (M::Cdqe, ..) => effects.push(SetNarrow(RAX, Sum::register(RAX))),
        (M::Push, Wide(from), _) => effects.push(Push(from)),
        (M::Push, Memory, _) => effects.extend([Load(SCRATCH, 0), Push(SCRATCH)]),
        (M::Push | M::Pushfq, ..) => effects.extend([Discard(SCRATCH), Push(SCRATCH)]),
        (M::Pop, Wide(to), _) => effects.push(Pop(to)),
        (M::Pop, Memory, _) => effects.extend([Pop(SCRATCH), Store(SCRATCH, 0)]),
        (M::Pop | M::Popfq, ..) => effects.push(Pop(SCRATCH)),
        (M::Leave, ..) => effects.extend([copy(STACK_POINTER, FRAME_POINTER), Pop(FRAME_POINTER)]),
        (M::Xchg, Wide(left), Wide(right)) => {
            effects.extend([copy(SCRATCH, left), copy(left, right), copy(right, SCRATCH)])
        }
        (M::Xchg, Memory, Wide(register)) => {
            effects.extend([Load(SCRATCH, 0), Store(register, 0), copy(register, SCRATCH)])
        }
        (M::Cmpxchg, Memory, Wide(new)) => {
            effects.extend([Load(SCRATCH, 0), Store(new, 0), copy(RAX, SCRATCH)])
        }
        (_, Wide(to), Wide(from)) | (_, Narrow(to), Narrow(from)) if is_conditional => {
            effects.push(Select(to, from))
        }
        (_, Wide(to), Memory) if is_conditional => effects.extend([Load(SCRATCH, 0), Select(to, SCRATCH)]),
        (M::Shr | M::Sar | M::Shl | M::Imul | M::Movzx | M::Movsx | M::Movsxd, Wide(to), second)
            if second != Operand::Other || instruction.op_count() > 1 =>
        {
            effects.push(Integer(to));
        }
        _ => return false,
    }
    true
}

/// Forgets whatever an instruction writes.
fn clobber(instruction: &Instruction, info: &InstructionInfo, stores: bool, effects: &mut Vec<Effect>) {
    let is_narrow = instruction.op_count() > 0
        && instruction.op0_kind() == OpKind::Register
        && !instruction.op0_register().is_gpr64();
    for used in info.used_registers().iter().filter(|used| operand::writes(used.access())) {
        if let Some(register) = operand::general(used.register()) {
            effects.push(if is_narrow { Effect::Integer(register) } else { Effect::Unknown(register) });
        } else if let Some(lane) = operand::low_lane(used.register()) {
            effects.extend([Effect::Discard(lane), Effect::Discard(lane + 1)]);
        }
    }
    if instruction.mnemonic() == M::Syscall {
        effects.push(Effect::Unknown(RAX));
    }
    effects.extend(stores.then_some(Effect::Overwrite));
}

//! Loads, stores and their addressing modes.

use art_abi::layout::thread;
use ir::{Function, Op, Region, Type, Value, Width};
use regalloc2::{Operand, VReg};

use super::S;
use crate::machine::{Access, Derived, Operands, core};
use crate::thumb2::encode::modified_immediate;
use crate::thumb2::inst::{Alu, Flags, Inst, Offset, Rhs, Shift};
use crate::thumb2::{THREAD, precision};

fn thread_register() -> Operand {
    Operand::fixed_nonallocatable(core(THREAD))
}

/// A load or a store, apart from its operands.
#[derive(Clone, Copy)]
struct MemoryAccess {
    access: Access,
    region: Region,
    width: Width,
    offset: i32,
}

/// A constant added to an index goes into the offset only if that then stays short.
const FOLDED_INDICES: std::ops::Range<i64> = 0..16;

impl S<'_> {
    pub(in crate::thumb2) fn memory(&mut self, inst: Value) {
        let args = self.func.args(inst);
        match self.func[inst].op {
            Op::Load(region, width, offset) => {
                let access = MemoryAccess { access: Access::Load, region, width, offset };
                self.access(access, inst, args);
            }
            Op::Store(region, width, offset) => {
                let access = MemoryAccess { access: Access::Store, region, width, offset };
                self.access(access, args[0], &args[1..]);
            }
            Op::LoadThread(width, offset) => {
                let operands = [self.defined(inst), thread_register()];
                self.push(Inst::Load(width, Offset::Imm(offset)), &operands);
            }
            Op::StoreThread(offset) => {
                let operands = [self.used(args[0]), thread_register()];
                self.push(Inst::Store(Width::W32, Offset::Imm(offset)), &operands);
            }
            Op::MarkCard => {
                // The runtime places the table so that its address's low byte is the dirty mark.
                let (object, table) = (self.reg(args[0]), self.temporary());
                let load = Inst::Load(Width::W32, Offset::Imm(thread::CARD_TABLE));
                self.push(load, &[Operand::reg_def(table), thread_register()]);
                let card = self
                    .derive(Inst::Move(Rhs::Reg(Shift::Lsr, thread::CARD_SHIFT as u8)), &[object]);
                self.push(
                    Inst::Store(Width::U8, Offset::Reg(0)),
                    &[table, table, card].map(Operand::reg_use),
                );
            }
            Op::LoadLinked(offset) if self.func[inst].ty == Type::I64 => {
                let (region, width) = (Region::Atomic, Width::W64);
                self.access(
                    MemoryAccess { access: Access::Load, region, width, offset },
                    inst,
                    args,
                );
            }
            Op::LoadLinked(offset) => self.apply(Inst::LoadExclusive(offset), inst, args),
            Op::StoreConditional(offset) => self.store_conditional(inst, offset),
            Op::LengthOrZero => self.apply(Inst::LengthOrZero, inst, args),
            Op::Address(blob) => self.apply(Inst::Address(blob), inst, args),
            Op::Fence(kind) => self.push(Inst::Fence(kind), &[]),
            op => unreachable!("{op} is no lowered operation"),
        }
    }

    /// The processor knows whether memory has changed, so the old value goes unused.
    fn store_conditional(&mut self, inst: Value, offset: i32) {
        let [new, base] = self.func.operands(inst);
        // The status must not share a register with any operand.
        let mut operands = Operands::from([Operand::reg_temp(self.result(inst))]);
        operands.extend(self.words(new).map(|word| self.used(word)));
        let base = self.reg(base);
        if self.func[new].ty == Type::I64 {
            operands.push(Operand::reg_use(self.add_offset(base, offset)));
            self.push(Inst::StoreExclusivePair, &operands);
        } else {
            operands.push(Operand::reg_use(base));
            self.push(Inst::StoreExclusive(offset), &operands);
        }
    }

    fn add_offset(&mut self, base: VReg, offset: i32) -> VReg {
        if offset == 0 {
            return base;
        }
        if (0..4096).contains(&offset) || modified_immediate(offset as u32).is_some() {
            return self.derive(Inst::Alu(Alu::Add, Rhs::Imm(offset as u32), Flags::Any), &[base]);
        }
        let offset = self.derive(Inst::Const(offset as u32), &[]);
        self.derive(Inst::Alu(Alu::Add, Rhs::PLAIN, Flags::Any), &[base, offset])
    }

    /// Loads or stores `value` at a base, and any index.
    ///
    /// An instruction takes a base with an offset or with a shifted index, but not both, and an
    /// element needs both. So either the offset is added to the array once, before the loop, or the
    /// index is added here, and that sum is shared with the neighbouring elements.
    fn access(&mut self, memory: MemoryAccess, value: Value, address: &[Value]) {
        let MemoryAccess { access, region, width, mut offset } = memory;
        let (ty, shift) = (self.func[value].ty, width.shift());
        let words = self.words(value);
        let operand = |word| match access {
            Access::Load => self.defined(word),
            Access::Store => self.used(word),
        };
        let mut operands: Operands = words.map(operand).collect();
        // Floats and pairs have no indexed form, and shorter offsets.
        let is_core_word = !ty.is_float() && width != Width::W64;
        let core_word = |offset| match access {
            Access::Load => Inst::Load(width, offset),
            Access::Store => Inst::Store(width, offset),
        };
        let array = address[0];
        let (index, constant) = address.get(1).map_or((None, 0), |&index| self.split_index(index));
        offset = offset.wrapping_add(constant << shift);
        if let Some(index) = index.filter(|_| is_core_word) {
            let elements = match (offset, constant) {
                (0, _) => Some(self.reg(array)),
                _ if offset == width.array_data() || constant == 0 && region != Region::Element => {
                    self.hoisted_sum(array, offset, |this, base| this.add_offset(base, offset))
                }
                _ => None,
            };
            if let Some(elements) = elements {
                operands.extend([Operand::reg_use(elements), self.used(index)]);
                return self.push(core_word(Offset::Reg(shift)), &operands);
            }
        }
        let mut base = match index {
            Some(index) => self.element(array, index, shift),
            None => self.reg(array),
        };
        // The exclusive accesses of a pair take no offset at all.
        let is_atomic_pair = region == Region::Atomic && width == Width::W64;
        let reach = if is_core_word { -255..=4095 } else { -1020..=1020 };
        if is_atomic_pair || !reach.contains(&offset) {
            let rest = if is_atomic_pair { 0 } else { offset & 1023 };
            (base, offset) = (self.add_offset(base, offset - rest), rest);
        }
        operands.push(Operand::reg_use(base));
        let steps = |func: &Function, next| {
            func.matches_constant(next, Op::Add) == Some((array, 1 << shift))
        };
        if ty.is_float()
            && region == Region::Raw
            && (index, offset) == (None, 0)
            && let Some(next) = self.absorb_next(steps)
        {
            operands.push(Operand::reg_reuse_def(self.result(next), 1));
            return self.push(Inst::FloatStep(access, precision(ty)), &operands);
        }
        let inst = match access {
            _ if is_core_word => core_word(Offset::Imm(offset)),
            Access::Load if ty.is_float() => Inst::FloatLoad(precision(ty), offset),
            Access::Store if ty.is_float() => Inst::FloatStore(precision(ty), offset),
            Access::Load if is_atomic_pair => Inst::LoadAtomic,
            Access::Store if is_atomic_pair => {
                operands.extend([(); 2].map(|()| Operand::reg_temp(self.temporary())));
                Inst::StoreAtomic
            }
            Access::Load => Inst::LoadPair(offset),
            Access::Store => Inst::StorePair(offset),
        };
        self.push(inst, &operands);
    }

    /// Writes an index as a variable, if any, plus a constant.
    fn split_index(&self, index: Value) -> (Option<Value>, i32) {
        if let Some(constant) = self.constant(index) {
            return (None, constant);
        }
        match self.func.matches_constant(index, Op::Add) {
            Some((inner, constant))
                if self.is_sunk(index) && FOLDED_INDICES.contains(&constant) =>
            {
                (Some(inner), constant as i32)
            }
            _ => (Some(index), 0),
        }
    }

    /// `array + (index << shift)`
    fn element(&mut self, array: Value, index: Value, shift: u8) -> VReg {
        self.shared(Derived::Element { base: array, index, shift }, |this| {
            let (rhs, index) = match this.shifted(index) {
                Some((rhs, inner)) if shift == 0 => (rhs, inner),
                _ => (Rhs::Reg(Shift::Lsl, shift), index),
            };
            let uses = [this.reg(array), this.reg(index)];
            this.derive(Inst::Alu(Alu::Add, rhs, Flags::Any), &uses)
        })
    }
}

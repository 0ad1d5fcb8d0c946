//! Loads, stores and their addressing modes.

use art_abi::layout::thread;
use ir::{Op, Region, Type, Value, Width};
use regalloc2::{Operand, VReg};

use super::S;
use crate::machine::{Operands, core};
use crate::thumb2::encode::modified_immediate;
use crate::thumb2::inst::{Alu, Flags, Inst, Offset, Rhs, Shift};
use crate::thumb2::{THREAD, precision};

fn thread_register() -> Operand {
    Operand::fixed_nonallocatable(core(THREAD))
}

impl S<'_> {
    pub(in crate::thumb2) fn memory(&mut self, inst: Value) {
        let args = self.func.args(inst);
        match self.func[inst].op {
            Op::Load(region, width, offset) => {
                let values = self.words(inst).map(|word| self.defined(word)).collect();
                self.access(true, values, self.func[inst].ty, (region, width, offset), args);
            }
            Op::Store(region, width, offset) => {
                let value = args[0];
                let values = self.words(value).map(|word| self.used(word)).collect();
                self.access(
                    false,
                    values,
                    self.func[value].ty,
                    (region, width, offset),
                    &args[1..],
                );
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
            Op::TryLock => {
                let operands =
                    [Operand::reg_temp(self.result(inst)), self.used(args[0]), self.used(args[1])];
                self.push(Inst::TryLock, &operands);
            }
            Op::LengthOrZero => self.apply(Inst::LengthOrZero, inst, args),
            Op::Address(blob) => self.apply(Inst::Address(blob), inst, args),
            Op::Fence(kind) => self.push(Inst::Fence(kind), &[]),
            op => unreachable!("{op} is no lowered operation"),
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

    /// `operands` starts with the registers that are loaded or stored.
    fn access(
        &mut self,
        loads: bool,
        mut operands: Operands,
        ty: Type,
        access: (Region, Width, i32),
        address: &[Value],
    ) {
        let (region, width, mut offset) = access;
        let is_simple = !ty.is_float() && width != Width::W64;
        let simple =
            |offset| if loads { Inst::Load(width, offset) } else { Inst::Store(width, offset) };
        let mut base = match *address {
            [array, mut index] => {
                let shift = width.shift();
                let (variable, constant) =
                    match (self.constant(index), self.func.matches_constant(index, Op::Add)) {
                        (Some(constant), _) => (None, constant),
                        (_, Some((inner, constant)))
                            if self.is_sunk(index) && (0..16).contains(&constant) =>
                        {
                            (Some(inner), constant as i32)
                        }
                        _ => (Some(index), 0),
                    };
                offset = offset.wrapping_add(constant << shift);
                index = variable.unwrap_or(index);
                let data = match (variable, offset) {
                    (Some(_), 0) if is_simple => Some(self.reg(array)),
                    (Some(_), _) if is_simple && constant == 0 => {
                        self.hoisted_sum(array, offset, |this, array| {
                            this.add_offset(array, offset)
                        })
                    }
                    _ => None,
                };
                if let Some(data) = data {
                    operands.extend([Operand::reg_use(data), self.used(index)]);
                    return self.push(simple(Offset::Reg(shift)), &operands);
                }
                match variable {
                    Some(index) => self.element(array, index, shift),
                    None => self.reg(array),
                }
            }
            _ => self.reg(address[0]),
        };
        let is_atomic_pair = region == Region::Atomic && width == Width::W64;
        let reach = if is_simple { -255..=4095 } else { -1020..=1020 };
        if is_atomic_pair || !reach.contains(&offset) {
            let rest = if is_atomic_pair { 0 } else { offset & 1023 };
            (base, offset) = (self.add_offset(base, offset - rest), rest);
        }
        operands.push(Operand::reg_use(base));
        let inst = match (is_simple, ty.is_float(), is_atomic_pair, loads) {
            (true, ..) => simple(Offset::Imm(offset)),
            (_, true, _, true) => Inst::FloatLoad(precision(ty), offset),
            (_, true, _, false) => Inst::FloatStore(precision(ty), offset),
            (_, _, false, true) => Inst::LoadPair(offset),
            (_, _, false, false) => Inst::StorePair(offset),
            (.., true) => Inst::LoadAtomic,
            (.., false) => {
                operands.extend([(); 2].map(|()| Operand::reg_temp(self.temporary())));
                Inst::StoreAtomic
            }
        };
        self.push(inst, &operands);
    }

    /// `array + (index << shift)`
    fn element(&mut self, array: Value, index: Value, shift: u8) -> VReg {
        self.shared_sum(array, index, shift, |this| {
            let (rhs, index) = match this.shifted(index) {
                Some((rhs, inner)) if shift == 0 => (rhs, inner),
                _ => (Rhs::Reg(Shift::Lsl, shift), index),
            };
            let uses = [this.reg(array), this.reg(index)];
            this.derive(Inst::Alu(Alu::Add, rhs, Flags::Any), &uses)
        })
    }
}

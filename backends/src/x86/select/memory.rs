//! Loads, stores and their addressing modes.

use ir::{Fence, Op, Region, Type, Value, Width};
use regalloc2::{Operand, OperandKind};

use super::integer::alu_of;
use super::{Input, S, byte_register};
use crate::machine::{Operands, Word, core};
use crate::x86::inst::{Alu, Inst, Mode, Scalar};
use crate::x86::{EAX, EBX, ECX, EDX};

impl S<'_> {
    pub(in crate::x86) fn memory(&mut self, inst: Value) {
        let args = self.func.args(inst);
        match self.func[inst].op {
            Op::Load(region, width, _) => self.load(inst, region, width),
            Op::Store(region, width, _) => self.store_value(inst, region, width),
            Op::LoadThread(width, offset) => {
                self.compute(
                    |mode| Inst::Load(width, mode),
                    inst,
                    Input::new(Mode::Thread(offset), [].into()),
                );
            }
            Op::StoreThread(offset) => {
                let value = self.outside_memory(args[0]);
                self.push(
                    Inst::Store(Width::W32, value.mode, Mode::Thread(offset)),
                    &value.operands,
                );
            }
            Op::MarkCard if !self.is_hot() => {
                let object = self.in_register(args[0]);
                self.push(Inst::MarkCardByStub, &object.operands);
            }
            Op::MarkCard => {
                let (object, card) = (self.overwritten(args[0]), self.temporary());
                self.overwrite(Inst::MarkCard, card, object, &[]);
            }
            // The `StoreConditional` compares, so this is an ordinary load.
            Op::LoadLinked(_) => self.load(inst, Region::Atomic, Width::of(self.func[inst].ty)),
            Op::StoreConditional(offset) => self.store_conditional(inst, offset),
            Op::LengthOrZero => self.apply(Inst::LengthOrZero, inst, args[0], &[]),
            Op::Address(blob) => {
                let result = self.result(inst);
                self.define(Inst::Address(blob), result, &[]);
            }
            Op::Fence(Fence::Full) => self.push(Inst::Fence, &[]),
            // The processor reorders nothing but a load and an earlier store, so the rest are free.
            Op::Fence(_) => {}
            op => unreachable!("{op} is no lowered operation"),
        }
    }

    /// The base, any index, the width and the offset of a load or a store.
    fn parts(&self, access: Value) -> Option<(&[Value], Width, i32)> {
        match self.func[access].op {
            Op::Load(_, width, offset) => Some((self.func.args(access), width, offset)),
            Op::LoadLinked(offset) => {
                Some((self.func.args(access), Width::of(self.func[access].ty), offset))
            }
            Op::Store(_, width, offset) => Some((&self.func.args(access)[1..], width, offset)),
            _ => None,
        }
    }

    /// The address of the low or high word of a load or a store.
    pub(super) fn address(&mut self, access: Value, half: u8) -> Input {
        let (address, width, offset) = self.parts(access).expect("a load or a store");
        let (base, index, shift) = (address[0], address.get(1).copied(), width.shift());
        let (index, constant) = index.map_or((None, 0), |index| self.split_constant(index));
        let offset = offset.wrapping_add(constant << shift).wrapping_add(4 * i32::from(half));
        match (self.constant(base), index) {
            (Some(base), None) => Input::new(Mode::Absolute(base.wrapping_add(offset)), [].into()),
            (_, None) => Input::new(Mode::Base(offset), self.in_register(base).operands),
            (_, Some(index)) => {
                let operands = [base, index].map(|value| Operand::reg_use(self.reg(value)));
                Input::new(Mode::Indexed(offset, shift), Operands::from(&operands))
            }
        }
    }

    /// Writes an index as a variable, if any, plus a constant.
    fn split_constant(&self, index: Value) -> (Option<Value>, i32) {
        let sum = self.fold(index, Op::Add).and_then(|[x, y]| Some((Some(x), self.constant(y)?)));
        self.constant(index).map(|constant| (None, constant)).or(sum).unwrap_or((Some(index), 0))
    }

    /// Whether `word` is a whole word that the instruction being selected may read from memory.
    pub(super) fn is_loadable(&self, word: impl Into<Word>) -> bool {
        let Word(value, _) = self.resolve(word);
        self.is_sunk(value)
            && matches!(self.func[value].op, Op::Load(_, Width::W32 | Width::W64, _))
    }

    pub(super) fn loaded(&mut self, word: Word) -> Option<Input> {
        let Word(load, half) = self.resolve(word);
        self.is_loadable(word).then(|| self.address(load, half))
    }

    fn load(&mut self, inst: Value, region: Region, width: Width) {
        let ty = self.func[inst].ty;
        if ty.is_float() {
            let address = self.address(inst, 0);
            self.compute(|mode| Inst::FloatUnary(Scalar::Load, ty, mode), inst, address);
        } else if ty == Type::I64 && region == Region::Atomic {
            // One SSE access of eight bytes is atomic.
            let (address, whole) = (self.address(inst, 0), self.float_temporary());
            self.define(
                Inst::FloatUnary(Scalar::Load, Type::F64, address.mode),
                whole,
                &address.operands,
            );
            self.split_words(whole, inst);
        } else {
            for word in self.words(inst) {
                let (address, result) = (self.address(inst, word.1), self.result(word));
                self.define(Inst::Load(width, address.mode), result, &address.operands);
            }
        }
    }

    fn store_conditional(&mut self, inst: Value, offset: i32) {
        let [new, base, old] = self.func.operands(inst);
        let ty = self.func[new].ty;
        let failed = Operand::reg_fixed_def(self.result(inst), core(EAX));
        let mut operands: Operands = [failed, Operand::reg_use(self.reg(base))].into();
        let mut fixed =
            |word, register| Operand::reg_fixed_use(self.fresh_reg(word), core(register));
        operands.push(fixed(Word(old, 0), EAX));
        if ty == Type::I64 {
            operands.extend([
                fixed(Word(old, 1), EDX),
                fixed(Word(new, 0), EBX),
                fixed(Word(new, 1), ECX),
            ]);
            operands.push(Operand::reg_fixed_def(self.temporary(), core(EDX)));
        } else {
            operands.push(Operand::reg_use(self.reg(new)));
        }
        self.push(Inst::CompareExchange(ty, offset), &operands);
    }

    fn store_value(&mut self, inst: Value, region: Region, width: Width) {
        let value = self.func.args(inst)[0];
        let ty = self.func[value].ty;
        if let Some((op, other)) = self.update_of(inst, value) {
            let other = self.outside_memory(other);
            return self.write(inst, 0, other, |value, to| Inst::Update(op, value, to));
        }
        if ty.is_float() || ty == Type::I64 && region == Region::Atomic {
            let (whole, ty) = if ty.is_float() {
                (self.reg(value), ty)
            } else {
                let whole = self.float_temporary();
                (self.join_words(whole, value), Type::F64)
            };
            let whole = Input::new(Mode::Operand, [Operand::reg_use(whole)].into());
            return self.write(inst, 0, whole, |_, to| Inst::FloatStore(ty, to));
        }
        for word in self.words(value) {
            let mut source = self.outside_memory(word);
            for operand in source.operands.iter_mut().filter(|_| width.shift() == 0) {
                *operand = byte_register(operand.vreg(), OperandKind::Use);
            }
            self.write(inst, word.1, source, |value, to| Inst::Store(width, value, to));
        }
    }

    fn write(
        &mut self,
        store: Value,
        half: u8,
        mut value: Input,
        inst: impl FnOnce(Mode, Mode) -> Inst,
    ) {
        let address = self.address(store, half);
        value.operands.extend(address.operands);
        self.push(inst(value.mode, address.mode), &value.operands);
    }

    /// The operation and its other operand, if `value` is worked out from what `store` overwrites.
    fn update_of(&self, store: Value, value: Value) -> Option<(Alu, Value)> {
        let op = self.func[value].op;
        let (alu, [x, y]) = (alu_of(op)?, self.fold(value, op)?);
        let is_old = |old: Value| self.is_loadable(old) && self.parts(old) == self.parts(store);
        if is_old(x) { Some((alu, y)) } else { (op.commutes() && is_old(y)).then_some((alu, x)) }
    }
}

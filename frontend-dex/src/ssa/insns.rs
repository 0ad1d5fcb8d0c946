//! What each bytecode instruction means in the IR.

use ir::{ClassRef, Fence, Need, Op, Region, Trap, Type, Value, Width, World};
use smallvec::SmallVec;

use super::blocks::{Translator, type_of};
use super::program::ir_class;
use crate::dex::{
    Args, BinaryOp, CompareOp, Cond, FieldIdx, Insn, InvokeKind, MethodIdx, NumType, Reg, TypeIdx,
    UnaryOp, ValueKind,
};
use crate::link::{Field, FieldUse};
use crate::verify::{BlockIdx, Fact};

fn numeric(ty: NumType) -> Type {
    match ty {
        NumType::Int => Type::I32,
        NumType::Long => Type::I64,
        NumType::Float => Type::F32,
        NumType::Double => Type::F64,
    }
}

fn element(kind: ValueKind, fact: Fact) -> (Type, Width) {
    let (ty, width) = match kind {
        ValueKind::Single => (Type::I32, Width::W32),
        ValueKind::Wide => (Type::I64, Width::W64),
        ValueKind::Object => (Type::Ref, Width::W32),
        ValueKind::Boolean => (Type::I32, Width::U8),
        ValueKind::Byte => (Type::I32, Width::I8),
        ValueKind::Char => (Type::I32, Width::U16),
        ValueKind::Short => (Type::I32, Width::I16),
    };
    match fact {
        Fact::Element(known) if numeric(known).as_bits() == ty => (numeric(known), width),
        _ => (ty, width),
    }
}

impl Translator<'_, '_> {
    /// Returns whether the instruction has ended its block. A `goto` is not for here.
    pub(super) fn translate(&mut self, insn: Insn, fact: Fact, successors: &[BlockIdx]) -> bool {
        match insn {
            Insn::ReturnVoid | Insn::ReturnVoidBarrier => {
                if self.class.has_final_instance_field
                    && self.b.header.has_receiver
                    && self.dex.method_name(self.method.idx) == b"<init>"
                {
                    let receiver = self.b.argument(1, Type::Ref);
                    self.b.effect(Op::Publish, &[receiver]);
                }
                self.release_all();
                self.b.end(Op::Return, &[], &[]);
            }
            Insn::Return { src, .. } => {
                let result = self.read(src, type_of(self.dex.method_shorty(self.method.idx)[0]));
                self.release_all();
                self.b.end(Op::Return, &[result], &[]);
            }
            Insn::Throw { exception } => {
                let exception = self.read(exception, Type::Ref);
                self.release_all();
                self.b.effect(Op::Throw, &[exception]);
                self.b.end(Op::Unreachable, &[], &[]);
            }
            Insn::If { cond, a, b, .. } => self.branch(cond, a, b, [successors[0], successors[1]]),
            Insn::Switch { packed, value, payload } => {
                let table =
                    self.code.switch_table(self.b.site.pc, payload, packed).expect("verified");
                let key = self.read(value, Type::I32);
                self.switch(key, table.cases().map(|(key, _)| key), successors);
            }
            _ => {
                if let (Some(value), Some((dst, _))) = (self.evaluate(insn, fact), insn.written()) {
                    self.track_write(insn, fact, value);
                    self.write(dst, value);
                }
                return false;
            }
        }
        true
    }

    fn branch(&mut self, cond: Cond, a: Reg, b: Option<Reg>, targets: [BlockIdx; 2]) {
        let is_object = [a].into_iter().chain(b).any(|reg| self.b[self.peek(reg)].ty == Type::Ref);
        let ty =
            if is_object && matches!(cond, Cond::Eq | Cond::Ne) { Type::Ref } else { Type::I32 };
        let x = self.read(a, ty);
        let y = match b {
            Some(b) => self.read(b, ty),
            None => self.b.constant(ty, 0),
        };
        let cond = match cond {
            Cond::Eq => ir::Cond::Eq,
            Cond::Ne => ir::Cond::Ne,
            Cond::Lt => ir::Cond::Lt,
            Cond::Ge => ir::Cond::Ge,
            Cond::Gt => ir::Cond::Gt,
            Cond::Le => ir::Cond::Le,
        };
        let edges = self.edges_of_test(cond, [x, y], targets);
        self.b.end(Op::Branch(cond), &[x, y], &edges);
    }

    /// Translates an instruction that falls through, and yields what it writes.
    fn evaluate(&mut self, insn: Insn, fact: Fact) -> Option<Value> {
        Some(match insn {
            Insn::Move { src, .. } => self.peek(src),
            Insn::MoveResult { .. } | Insn::MoveException { .. } => self.result?,
            Insn::Const { value, .. } => self.b.int(value),
            Insn::ConstWide { value, .. } => self.b.constant(Type::I64, value),
            Insn::ConstString { string, .. } => {
                match self.program.image.string(self.class.dex, string) {
                    Some(address) => self.b.image_object(address),
                    None => self.b.ins(Op::String(string.0), Type::Ref, &[]),
                }
            }
            Insn::ConstClass { ty, .. } => {
                let class = self.class_ref(ty, false);
                self.b.ins(Op::Class(class, Need::Resolve), Type::Ref, &[])
            }
            Insn::InstanceOf { object, ty, .. } => {
                let (class, object) = (self.class_ref(ty, false), self.read(object, Type::Ref));
                if self.omit_if_implied(fact, class) {
                    let (null, no, yes) = (self.b.zero_like(object), self.b.int(0), self.b.int(1));
                    self.b.select(ir::Cond::Eq, [object, null], no, yes)
                } else {
                    self.b.ins(Op::InstanceOf(class), Type::I32, &[object])
                }
            }
            Insn::ArrayLength { array, .. } => {
                let array = self.non_null(array);
                self.b.ins(Op::Length, Type::I32, &[array])
            }
            Insn::NewInstance { ty, .. } => {
                let class = self.class_ref(ty, true);
                self.b.ins(Op::New(class), Type::Ref, &[])
            }
            Insn::NewArray { length, ty, .. } => {
                let (class, length) = (self.class_ref(ty, false), self.read(length, Type::I32));
                self.b.ins(Op::NewArray(class, false), Type::Ref, &[length])
            }
            Insn::Compare { op, ty, a, b, .. } => {
                let operands = [a, b].map(|reg| self.read(reg, numeric(ty)));
                self.b.ins(
                    Op::Compare(if op == CompareOp::NanGreater { 1 } else { -1 }),
                    Type::I32,
                    &operands,
                )
            }
            Insn::ArrayGet { kind, array, index, .. } => {
                let ((ty, width), address) =
                    (element(kind, fact), self.checked_element(array, index));
                self.b.ins(Op::Load(Region::Element, width, width.array_data()), ty, &address)
            }
            Insn::FieldGet { object, field, .. } => self.field(field, object, None),
            Insn::Unary { op, ty, src, .. } => self.unary(op, ty, src),
            Insn::Binary { op, ty, a, b, .. } => {
                let (a, b) = (self.read(a, numeric(ty)), self.read(b, numeric(op.right_type(ty))));
                self.binary(op, a, b)
            }
            Insn::BinaryLit { op, a, literal, .. } => {
                let (a, literal) = (self.read(a, Type::I32), self.b.int(literal));
                // The only subtraction with a literal is the reversed one.
                if op == BinaryOp::Sub {
                    self.binary(op, literal, a)
                } else {
                    self.binary(op, a, literal)
                }
            }
            _ => {
                self.perform(insn, fact);
                return None;
            }
        })
    }

    /// Translates an instruction that writes no register.
    fn perform(&mut self, insn: Insn, fact: Fact) {
        match insn {
            Insn::Nop => {}
            Insn::MonitorEnter { object: reg } => {
                let object = self.non_null(reg);
                self.b.effect(Op::Lock(reg), &[object]);
            }
            Insn::MonitorExit { object } => {
                let object = self.non_null(object);
                self.b.effect(Op::Unlock, &[object]);
            }
            Insn::CheckCast { object: reg, ty } => {
                let (class, object) = (self.class_ref(ty, false), self.read(reg, Type::Ref));
                if !self.omit_if_implied(fact, class) {
                    self.b.effect(Op::CheckCast(class), &[object]);
                    self.refine(&[reg], class);
                }
            }
            Insn::FilledNewArray { ty, args } => self.filled_array(ty, args),
            Insn::FillArrayData { array, payload } => {
                let payload = self.code.array_data(payload).expect("verified").payload;
                let (blob, array) =
                    (self.b.blobs.push(payload.to_vec()), self.read(array, Type::Ref));
                self.b.effect(Op::FillArray(blob), &[array]);
            }
            Insn::ArrayPut { kind, src, array, index } => {
                let ((ty, width), [array, index]) =
                    (element(kind, fact), self.checked_element(array, index));
                let value = self.read(src, ty);
                if ty == Type::Ref {
                    self.check_store(array, value, fact);
                }
                self.b.effect(
                    Op::Store(Region::Element, width, width.array_data()),
                    &[value, array, index],
                );
            }
            Insn::FieldPut { src, object, field, .. } => {
                self.field(field, object, Some(src));
            }
            Insn::Invoke { kind, method, args } => self.invoke(kind, method, args, fact),
            _ => unreachable!("the verifier lets no {insn:?} be reached"),
        }
    }

    fn count<T>(&mut self, resolved: Option<T>) -> Option<T> {
        self.references.resolved += usize::from(resolved.is_some());
        self.references.unresolved += usize::from(resolved.is_none());
        resolved
    }

    fn class_ref(&mut self, ty: TypeIdx, instantiates: bool) -> ClassRef {
        let world = self.program.world;
        let usable = world.usable_type(self.class, ty);
        let usable = usable.filter(|&class| {
            !instantiates || world.class(class).is_some_and(|c| c.is_instantiable())
        });
        self.count(usable)
            .map_or(ClassRef::Unresolved(ty.0 as u16), |class| ClassRef::Resolved(ir_class(class)))
    }

    /// Most arrays have the very class that they are declared with, which lets the check be short.
    fn check_store(&mut self, array: Value, value: Value, fact: Fact) {
        let is_at_hand = |class| {
            let info = ir::World::class(self.program, class);
            let is_own_file = self.class.dex == self.program.world.current();
            info.address.is_some() || info.index.is_some() && is_own_file
        };
        match fact {
            Fact::Fits(class) if is_at_hand(ir_class(class)) => {
                let lookup = Op::Class(ClassRef::Resolved(ir_class(class)), Need::IfResolved);
                let sufficient = self.b.ins(lookup, Type::Ref, &[]);
                self.b.effect(Op::CheckStore, &[array, value, sufficient]);
            }
            _ => self.b.effect(Op::CheckStore, &[array, value]),
        }
    }

    fn non_null(&mut self, reg: Reg) -> Value {
        let object = self.read(reg, Type::Ref);
        if !self.b.is_receiver(object)
            && !matches!(self.b[object].op, Op::New(_) | Op::NewArray(..))
        {
            self.b.effect(Op::Check(Trap::Null), &[object]);
        }
        object
    }

    fn checked_element(&mut self, array: Reg, index: Reg) -> [Value; 2] {
        let (array, index) = (self.non_null(array), self.read(index, Type::I32));
        let length = self.b.ins(Op::Length, Type::I32, &[array]);
        self.b.effect(Op::Check(Trap::Bounds), &[index, length]);
        [array, index]
    }

    /// The runtime refuses to allocate any such array but one of ints or references.
    fn filled_array(&mut self, ty: TypeIdx, args: Args) {
        let (class, length) = (self.class_ref(ty, false), self.b.int(args.len() as i32));
        let letter = self.dex.descriptor(ty).get(1).copied();
        let holds_objects = letter.is_some_and(|letter| type_of(letter) == Type::Ref);
        let refused = !holds_objects && letter != Some(b'I');
        let array = self.b.ins(Op::NewArray(class, refused), Type::Ref, &[length]);
        for (index, reg) in args.iter().enumerate() {
            let value = self.read(reg, if holds_objects { Type::Ref } else { Type::I32 });
            let index = self.b.int(index as i32);
            self.b.effect(
                Op::Store(Region::Element, Width::W32, Width::W32.array_data()),
                &[value, array, index],
            );
        }
        self.result = Some(array);
    }

    fn unary(&mut self, op: UnaryOp, ty: NumType, src: Reg) -> Value {
        let x = self.read(src, numeric(ty));
        let (op, constant) = match op {
            UnaryOp::Neg => (Op::Neg, None),
            UnaryOp::Not => (Op::Xor, Some(-1)),
            UnaryOp::Convert(to) => return self.b.ins(Op::Convert, numeric(to), &[x]),
            UnaryOp::ToByte => (Op::Extend(8), None),
            UnaryOp::ToShort => (Op::Extend(16), None),
            UnaryOp::ToChar => (Op::And, Some(0xffff)),
        };
        let second = constant.map(|constant| self.b.constant(numeric(ty), constant));
        self.b.ins(op, numeric(ty), &[x, second.unwrap_or(x)][..1 + usize::from(second.is_some())])
    }

    fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let ty = self.b[a].ty;
        if matches!(op, BinaryOp::Div | BinaryOp::Rem) && !ty.is_float() {
            self.b.effect(Op::Check(Trap::Zero), &[b]);
        }
        let op = match op {
            BinaryOp::Add => Op::Add,
            BinaryOp::Sub => Op::Sub,
            BinaryOp::Mul => Op::Mul,
            BinaryOp::Div => Op::Div,
            BinaryOp::Rem => Op::Rem,
            BinaryOp::And => Op::And,
            BinaryOp::Or => Op::Or,
            BinaryOp::Xor => Op::Xor,
            BinaryOp::Shl => Op::Shl,
            BinaryOp::Shr => Op::Shr,
            BinaryOp::Ushr => Op::Ushr,
        };
        self.b.ins(op, ty, &[a, b])
    }

    /// Whether code here can get at the class of a static field. Another file's body is only ever
    /// inlined, and the inliner judges that for itself.
    fn can_find_class_of(&self, field: &Field) -> bool {
        let info = self.program.class(ir_class(field.class));
        info.index.is_some()
            || info.initialized
            || !self.program.world.is_in_current_file(self.class.id)
    }

    /// Reads a field, or writes `src` to it.
    fn field(&mut self, idx: FieldIdx, object: Option<Reg>, src: Option<Reg>) -> Value {
        let ty = type_of(self.dex.type_letter(self.dex.field(idx).ty));
        let field_use = FieldUse { is_static: object.is_none(), is_store: src.is_some() };
        let usable = self.program.world.usable_field(self.class, idx, field_use);
        let usable = usable.filter(|field| object.is_some() || self.can_find_class_of(field));
        let Some(field) = self.count(usable) else {
            let operands = [(src, ty), (object, Type::Ref)].into_iter();
            let args: SmallVec<Value, 2> =
                operands.filter_map(|(reg, ty)| Some(self.read(reg?, ty))).collect();
            let (op, ty) = if src.is_some() {
                (Op::SetUnresolved(idx.0 as u16), Type::Void)
            } else {
                (Op::GetUnresolved(idx.0 as u16), ty)
            };
            return self.b.ins(op, ty, &args);
        };
        let class = ir_class(field.class);
        let base = match object {
            Some(object) => self.non_null(object),
            None => {
                self.b.ins(Op::Class(ClassRef::Resolved(class), Need::Initialize), Type::Ref, &[])
            }
        };
        let is_volatile = field.flags.is_volatile();
        let (region, held) =
            if is_volatile { (Region::Atomic, ty.as_bits()) } else { (Region::Field(class), ty) };
        let fence = |this: &mut Self, kind| {
            if is_volatile {
                this.b.effect(Op::Fence(kind), &[]);
            }
        };
        let Some(src) = src else {
            let value = self.b.load(region, held, base, field.offset as i32);
            fence(self, Fence::Acquire);
            return self.b.bitcast(value, ty);
        };
        let value = self.read(src, held);
        fence(self, Fence::Release);
        self.b.effect(Op::Store(region, Width::of(ty), field.offset as i32), &[value, base]);
        fence(self, Fence::Full);
        value
    }

    fn invoke(&mut self, kind: InvokeKind, idx: MethodIdx, regs: Args, fact: Fact) {
        let shorty = self.dex.method_shorty(idx);
        let call = self.program.world.usable_call(self.class, kind, idx);
        let call = self.count(call);
        let (mut args, mut position) = (SmallVec::<Value, 8>::new(), 0);
        if kind != InvokeKind::Static {
            // The runtime's slow path resolves the method before it looks at the receiver.
            args.push(if call.is_some() {
                self.non_null(regs.get(0))
            } else {
                self.read(regs.get(0), Type::Ref)
            });
            position = 1;
        }
        for &letter in &shorty[1..] {
            args.push(self.read(regs.get(position), type_of(letter)));
            position += type_of(letter).words() as usize;
        }
        if let (InvokeKind::Static, Fact::Class(array)) = (kind, fact)
            && array.component().is_some_and(|it| it.primitive_letter().is_some())
            && self.dex.method_name(idx) == b"arraycopy"
        {
            let known = Op::Refine(ClassRef::Resolved(ir_class(array)));
            args[0] = self.b.ins(known, Type::Ref, &args[..1]);
        }
        let ir_kind = match kind {
            InvokeKind::Static => ir::InvokeKind::Static,
            InvokeKind::Direct => ir::InvokeKind::Direct,
            InvokeKind::Virtual => ir::InvokeKind::Virtual,
            // Usually the name leads to the very method that the superclass's vtable holds.
            InvokeKind::Super if call.is_some_and(|call| call.target == Some(call.method)) => {
                ir::InvokeKind::Direct
            }
            InvokeKind::Super => ir::InvokeKind::Super,
            InvokeKind::Interface => ir::InvokeKind::Interface,
        };
        let op = match call {
            Some(call) => Op::Invoke(
                ir_kind,
                idx.0 as u16,
                self.program.callee(self.class, kind, idx, &call, fact),
            ),
            None => Op::InvokeUnresolved(ir_kind, idx.0 as u16),
        };
        let ty = type_of(shorty[0]);
        let result = self.b.ins(op, ty, &args);
        self.result = (ty != Type::Void).then_some(result);
        self.track_result(idx, result);
    }
}

//! The operations with side effects.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use art_abi::Entrypoint;
use art_abi::layout::{array, thread};
use ir::{Blob, Fence, Op, Region, Trap, Value, Width};

use super::runtime::stored_type;
use super::writer::{Typed, Writer, type_name};

impl Writer<'_> {
    /// Writes any instruction but a terminator. Returns the result, if there is one.
    pub fn instruction(&mut self, inst: Value, args: &[Typed]) -> Option<String> {
        let (op, ty) = (self.func[inst].op, self.func[inst].ty);
        match op {
            _ if op.is_arithmetic() => return Some(self.arithmetic(inst, args)),
            Op::Load(region, width, offset) => {
                let value = self.load(region, stored_type(width, ty), args, width, offset);
                return Some(self.widen(value, width));
            }
            Op::Store(region, width, offset) => {
                let stored = stored_type(width, self.operand_type(inst));
                let mut value = args[0].clone();
                if value.ty != stored {
                    value = Typed { ty: stored, name: temp!(self, "trunc {value} to {stored}") };
                }
                self.store(region, &value, &args[1..], width, offset);
            }
            Op::IdentityHash => return Some(args[0].name.clone()),
            Op::LengthOrZero => return Some(self.length_or_zero(args)),
            Op::Fence(Fence::Acquire) => emit!(self, "fence acquire"),
            Op::Fence(Fence::Release | Fence::Publish) => emit!(self, "fence release"),
            Op::Fence(Fence::AcquireRelease) => emit!(self, "fence acq_rel"),
            Op::Fence(Fence::Full) => emit!(self, "fence seq_cst"),
            Op::Check(Trap::Null | Trap::Fault) => {
                self.throw_if(&format!("icmp eq {}, 0", args[0]), Entrypoint::ThrowNullPointer, &[])
            }
            Op::Check(Trap::Zero) => {
                self.throw_if(&format!("icmp eq {}, 0", args[0]), Entrypoint::ThrowDivZero, &[]);
            }
            Op::Check(Trap::Bounds | Trap::Element) => {
                let is_outside = format!("icmp uge {}, {}", args[0], args[1].name);
                self.throw_if(&is_outside, Entrypoint::ThrowArrayBounds, args);
            }
            Op::Poll => {
                let flags = self.load_thread("i16", thread::FLAGS);
                let next = self.unlikely(&format!("icmp ne i16 {flags}, 0"));
                self.call_symbol("suspend", "void", &[], "cold");
                self.fall_into(&next);
            }
            Op::Catch => return self.call_symbol("catch", type_name(ty), &[], "nomerge"),
            Op::Call(target) => return self.call(target, ty, args),
            Op::LoadThread(width, offset) => {
                let value = self.load_thread(stored_type(width, ty), offset);
                return Some(self.widen(value, width));
            }
            Op::StoreThread(offset) => {
                let address = self.thread_address("i32", offset);
                emit!(self, "store volatile {}, {address}", args[0]);
            }
            Op::MarkCard => {
                let table = self.load_thread("i32", thread::CARD_TABLE);
                let card = temp!(self, "lshr {}, {}", args[0], thread::CARD_SHIFT);
                // The runtime places the table so that its address's low byte means "dirty".
                let dirty = temp!(self, "trunc i32 {table} to i8");
                let address = self.address("i8", &[table, card].map(Typed::word), 0);
                emit!(self, "store i8 {dirty}, i8* {address}");
            }
            Op::LoadSlot(slot) => {
                let ty = type_name(ty);
                let slot = self.slot(slot, ty);
                return Some(temp!(self, "load volatile {ty}, {ty}* {slot}"));
            }
            Op::StoreSlot(slot) => {
                let slot = self.slot(slot, args[0].ty);
                emit!(self, "store volatile {}, {}* {slot}", args[0], args[0].ty);
            }
            Op::Address(blob) => return Some(self.blob_address(blob)),
            // LLVM is not asked for roots.
            Op::KeepAlive => {}
            _ => unreachable!("lowering leaves no {op} in a method"),
        }
        None
    }

    fn length_or_zero(&mut self, args: &[Typed]) -> String {
        let [start, load, end] = [(); 3].map(|()| self.fresh());
        self.fall_into(&start);
        let null = temp!(self, "icmp eq {}, 0", args[0]);
        emit!(self, "br i1 {null}, label %{end}, label %{load}");
        self.label(&load);
        let length = self.load(Region::Fixed, "i32", args, Width::W32, array::LENGTH);
        self.fall_into(&end);
        temp!(self, "phi i32 [0, %{start}], [{length}, %{load}]")
    }

    /// A blob is named after its contents, so that equal ones in a module are declared once.
    fn blob_address(&mut self, blob: Blob) -> String {
        let bytes = &self.func.blobs[blob];
        let ty = format!("[{} x i8]", bytes.len());
        let name = format!("@blob{}", BuildHasherDefault::<DefaultHasher>::new().hash_one(bytes));
        let contents: String = bytes.iter().map(|byte| format!("\\{byte:02x}")).collect();
        self.declarations
            .insert(format!("{name} = private constant {ty} c\"{contents}\", align 4"));
        format!("ptrtoint ({ty}* {name} to i32)")
    }
}

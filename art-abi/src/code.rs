//! What a backend hands to the OAT writer: machine code, and what a stack walk must know of it.

use std::fmt::Display;
use std::hash::Hash;

use crate::Trampoline;

/// Position-independent machine code that may refer to shared thunks, named by `T`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Code<T> {
    /// The instructions, starting at the entry point.
    pub bytes: Vec<u8>,
    /// The calls and jumps that await their thunk's address.
    pub relocations: Vec<Relocation<T>>,
    /// What the entry point must be a multiple of: a power of two, at most 16.
    pub alignment: u32,
}

impl<T> Code<T> {
    /// The same code, with other names for its thunks.
    pub fn rename<U>(self, mut rename: impl FnMut(T) -> U) -> Code<U> {
        let rename = |Relocation { offset, thunk }| Relocation { offset, thunk: rename(thunk) };
        let relocations = self.relocations.into_iter().map(rename).collect();
        Code { bytes: self.bytes, relocations, alignment: self.alignment }
    }
}

/// A call or jump to a thunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Relocation<T> {
    /// The place to pass to [`Thunks::patch`].
    pub offset: u32,
    /// The destination.
    pub thunk: T,
}

/// The source of the routines that all methods of a file share.
pub trait Thunks: Sync {
    /// Names a thunk, and determines its code.
    type Name: Copy + Eq + Hash + Send + Sync;

    /// What a listing calls a thunk.
    fn label(&self, name: Self::Name) -> impl Display;

    /// The greatest distance in bytes between a relocation and its thunk.
    fn reach(&self) -> u32;

    /// Something to generate thunks with, on one thread. A thunk may refer to further ones.
    fn generator(&self) -> impl FnMut(Self::Name) -> Code<Self::Name>;

    /// Aims the relocation that starts `code` at the address `distance` bytes from that start.
    fn patch(&self, code: &mut [u8], distance: i32);

    /// What the size of every instruction is a multiple of.
    fn instruction_alignment(&self) -> u32 {
        1
    }

    /// Whether `code`, which starts with a relocation that is not yet patched, is just a jump.
    fn is_jump(&self, _code: &[u8]) -> bool {
        false
    }

    /// A shorter jump, over the `gap` bytes that follow it, if it reaches.
    fn short_jump(&self, _gap: usize) -> Option<[u8; SHORT_JUMP_SIZE]> {
        None
    }
}

/// The size of a [`Thunks::short_jump`].
pub const SHORT_JUMP_SIZE: usize = 2;

/// What a boot OAT file needs besides.
pub trait BootThunks: Thunks {
    /// The code of a trampoline, which needs no more alignment than 4 bytes.
    fn trampoline(&self, trampoline: Trampoline) -> Vec<u8>;

    /// The address of the boot image's method whose code a thunk jumps to, if that is all it does.
    fn entered_method(&self, thunk: Self::Name) -> Option<u32>;
}

/// The one frame that a method has at all its safepoints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    /// The size in bytes, return address included; 0 if the method never builds a frame.
    pub size: u32,
    /// The saved core registers, and the return address.
    pub core_mask: u32,
    /// The saved single-precision registers.
    pub fp_mask: u32,
}

impl Frame {
    /// How far above the stack pointer the runtime looks for a dex register that no machine
    /// register stands for. The method's first `locals` registers are not arguments.
    pub fn slot(self, register: u16, locals: u16) -> i32 {
        let saved = (self.core_mask.count_ones() + self.fp_mask.count_ones()) as i32;
        let from_locals_end = i32::from(register) - i32::from(locals);
        let words =
            if register < locals { from_locals_end - saved - 1 } else { from_locals_end + 1 };
        (self.size as i32).wrapping_add(4 * words)
    }
}

/// A place in machine code, and the bytecode instruction that it belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PcPair {
    /// Bytes from the entry point.
    pub native: u32,
    /// Code units from the start of the bytecode.
    pub dex: u32,
}

/// A method's code, and the contents of its three tables.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CompiledMethod<T> {
    /// The instructions.
    pub code: Code<T>,
    /// The frame.
    pub frame: Frame,
    /// Every return address at which the stack can be walked, ascending. A JNI stub lists none.
    pub safepoints: Vec<PcPair>,
    /// The entry of every exception handler.
    pub handlers: Vec<PcPair>,
    /// For each saved core register, ascending, the dex register that it stands for, if any.
    pub register_names: Vec<Option<u16>>,
    /// For each safepoint in turn, a bitmap of the dex registers that hold roots. All bitmaps have
    /// the same length, which may be 0.
    pub roots: Vec<u8>,
    /// How many registers the bytecode must gain for the roots to have names.
    pub extra_registers: u16,
    /// Where the code of each bytecode instruction starts, ascending; empty unless asked for. A
    /// machine instruction that does the work of several has a pair for each.
    pub source_map: Vec<PcPair>,
}

/// A GC map can surely be encoded with this many safepoints, and this many bits in each bitmap.
pub const GC_MAP_CAPACITY: usize = i16::MAX as usize;

impl<T> CompiledMethod<T> {
    /// The same method, with other names for its thunks.
    pub fn rename<U>(self, rename: impl FnMut(T) -> U) -> CompiledMethod<U> {
        CompiledMethod {
            code: self.code.rename(rename),
            frame: self.frame,
            safepoints: self.safepoints,
            handlers: self.handlers,
            register_names: self.register_names,
            roots: self.roots,
            extra_registers: self.extra_registers,
            source_map: self.source_map,
        }
    }

    /// Corrects the tables for bytecode that has moved up by so many code units.
    pub fn shift_dex_pcs(&mut self, shift: u32) {
        let lists = [&mut self.safepoints, &mut self.handlers, &mut self.source_map];
        lists.into_iter().flatten().for_each(|pair| pair.dex += shift);
    }
}

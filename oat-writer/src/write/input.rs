//! What the linker is given.

use std::borrow::Cow;

use art_abi::ClassStatus;

use super::EncodedMethod;

/// A dex file and what was made of it. `T` names thunks.
#[derive(Clone, Debug)]
pub struct DexInput<'a, T> {
    /// The path under which the runtime will look for it.
    pub location: &'a str,
    /// The zip CRC-32 of the original `classes.dex`, or a bare dex file's own checksum.
    pub location_checksum: u32,
    /// The dex file, after any edits, in pieces.
    pub pieces: Vec<&'a [u8]>,
    /// One entry for each class definition, in order.
    pub classes: &'a [ClassInput<T>],
}

impl<T> DexInput<'_, T> {
    pub(super) fn size(&self) -> usize {
        self.pieces.iter().map(|piece| piece.len()).sum()
    }
}

/// A class definition and what was made of it.
#[derive(Clone, Debug)]
pub struct ClassInput<T> {
    /// How far the runtime may trust the class.
    pub status: ClassStatus,
    /// One entry for each encoded method: the direct ones, then the virtual ones.
    pub methods: Vec<MethodInput<T>>,
}

impl<T> ClassInput<T> {
    /// Keeps the methods' source maps out of any file that is linked from now on.
    pub fn forget_source_maps(&mut self) {
        for method in &mut self.methods {
            if let MethodInput::Compiled(method) = method {
                method.0.source_map = Box::default();
            }
        }
    }
}

/// What was made of one method.
#[derive(Clone, Debug)]
pub enum MethodInput<T> {
    /// Machine code.
    Compiled(EncodedMethod<T>),
    /// Nothing, for a reason that goes into the file's [`Notes`](crate::Notes).
    NoCode(Cow<'static, str>),
    /// Nothing, and no note: the method is abstract, or nobody asked for its code.
    Omitted,
}

impl<T> MethodInput<T> {
    pub(super) fn compiled(&self) -> Option<&EncodedMethod<T>> {
        match self {
            Self::Compiled(method) => Some(method),
            Self::NoCode(_) | Self::Omitted => None,
        }
    }
}

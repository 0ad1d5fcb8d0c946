//! A method's tables, while the offsets in its code are still open.

use art_abi::code::{CompiledMethod, Frame, PcPair};

use crate::machine::buffer::Position;
use crate::machine::{Buffer, Relax};

/// A place in the code, and its dex pc.
pub(crate) type Mark = (Position, u32);

/// The fields are those of a [`CompiledMethod`].
#[derive(Default)]
pub(crate) struct Tables {
    pub frame: Frame,
    pub safepoints: Vec<Mark>,
    pub handlers: Vec<Mark>,
    pub register_names: Vec<Option<u16>>,
    pub roots: Vec<u8>,
    pub extra_registers: u16,
    pub source_map: Vec<Mark>,
}

impl Tables {
    /// Lays out the method's code, which is in `out`.
    pub fn finish<J: Relax, T: Copy>(
        &self,
        out: &mut Buffer<J, T>,
        alignment: u32,
    ) -> CompiledMethod<T> {
        let code = out.finish(alignment);
        let pair = |&(at, dex): &Mark| PcPair { native: out.offset(at), dex };
        CompiledMethod {
            code,
            frame: self.frame,
            safepoints: self.safepoints.iter().map(pair).collect(),
            handlers: self.handlers.iter().map(pair).collect(),
            register_names: self.register_names.clone(),
            roots: self.roots.clone(),
            extra_registers: self.extra_registers,
            source_map: self.source_map.iter().map(pair).collect(),
        }
    }
}

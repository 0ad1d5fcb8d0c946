//! Reads the dex files that the stock compiler has *quickened*.
//!
//! In a method that it leaves to the interpreter, the stock compiler rewrites instructions in place
//! (`dex_to_dex_compiler.cc`), and does not renew the file's checksum:
//!
//! | Original | Becomes | Restored |
//! |---|---|---|
//! | `return-void` in a constructor | `return-void-barrier` | always |
//! | `iget`, `iput` | the field's offset in place of its index | from the receiver's type |
//! | `invoke-virtual` | the vtable slot in place of the method's index | from the receiver's type |
//! | a `check-cast` that cannot fail | two `nop`s | never; the meaning is the same |
//!
//! The verifier finds the receivers' types; see [`Verifier::restore`].

use crate::dex::{CodeItem, DexFile, Insn};
use crate::link::World;
use crate::verify::Verifier;

const RETURN_VOID: u8 = 0x0e;

/// How far a quickened file could be restored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Restoration {
    /// How many instructions have their original form again.
    pub restored: usize,
    /// How many are still quickened. Their methods cannot be verified or compiled.
    pub left: usize,
}

/// Whether any method looks as if the stock compiler had rewritten it.
pub(crate) fn has_traces(file: &DexFile<'_>) -> bool {
    let methods = file.class_defs().flat_map(|def| file.class_data(def).methods());
    methods.filter_map(|method| file.code_item(method.code_offset)).any(|code| {
        code.insns().any(|(pc, insn)| match insn {
            Insn::ReturnVoidBarrier => true,
            // A dexer only ever pads with one.
            Insn::Nop => matches!(code.decode(pc + 1), Ok((Insn::Nop, _))),
            _ => code.quickened(pc).is_some(),
        })
    })
}

/// A copy of `file` with its original instructions, as far as they can be found. Offsets and slots
/// depend on the boot classes, so without `boot` they stay. The header is left as it is.
pub(crate) fn restore(file: &DexFile<'_>, boot: Option<&[DexFile<'_>]>) -> (Vec<u8>, Restoration) {
    let (mut bytes, mut restoration) = (file.bytes().to_vec(), Restoration::default());
    let world = boot.map(|boot| World::new(boot, *file));
    let mut verifier = Verifier::new();
    for def in file.class_defs() {
        for (position, method) in file.class_data(def).methods().enumerate() {
            let Some(code) = file.code_item(method.code_offset) else { continue };
            let units = &mut bytes[method.code_offset as usize + CodeItem::HEADER_SIZE..];
            let mut quickened = 0;
            for (pc, insn) in code.insns() {
                if insn == Insn::ReturnVoidBarrier {
                    units[2 * pc as usize] = RETURN_VOID;
                    restoration.restored += 1;
                }
                quickened += usize::from(code.quickened(pc).is_some());
            }
            if let Some(world) = world.as_ref().filter(|_| quickened > 0) {
                let method = &world.definition(world.current(), def).methods[position];
                for (&pc, original) in &verifier.restore(world, method) {
                    let at = 2 * pc as usize;
                    units[at] = original.opcode;
                    units[at + 2..at + 4].copy_from_slice(&original.index.to_le_bytes());
                    restoration.restored += 1;
                    quickened -= 1;
                }
            }
            restoration.left += quickened;
        }
    }
    (bytes, restoration)
}

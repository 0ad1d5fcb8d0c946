//! What the runtime sees of a function's frame: its roots and, if it is debuggable, its dex registers.

use cranelift_entity::PrimaryMap;
use smallvec::SmallVec;

use crate::{Function, Op, Region, RootSet, Slot, Type, Value};

/// The dex registers that the runtime reads if it hands the method to its interpreter during one
/// call. It belongs to an [`Op::FrameState`](crate::Op::FrameState).
#[derive(Clone, Debug, Default)]
pub struct FrameState {
    /// The register of each of the instruction's operands. A long or a double takes the next too.
    pub live: SmallVec<u16, 8>,
    /// The registers that the interpreter would take as roots, and never use.
    pub dead: SmallVec<DeadReference, 4>,
}

/// A register that must hold null, or else its true value as a root.
#[derive(Clone, Copy, Debug)]
pub struct DeadReference {
    /// The dex register.
    pub register: u16,
    /// Its true value, if that is known. This is no use of the value, which may be gone by now.
    pub value: Option<Value>,
}

/// The frame of a debuggable function that calls methods. Each dex register has its own slot, and
/// those slots hold all the roots.
#[derive(Clone, Debug, Default)]
pub struct DexFrame {
    /// How many registers the bytecode must gain. The header counts them already.
    pub extra_registers: u16,
    /// The lowest register whose slot is ever written.
    pub lowest_register: u16,
    /// The registers that the prologue must set to null, ascending.
    pub null_on_entry: SmallVec<u16, 8>,
    /// The argument words that the prologue must store in their homes, ascending.
    pub stored_on_entry: SmallVec<u16, 4>,
    /// The registers that hold roots, for each [`Site`](crate::Site) that names a set.
    pub root_sets: PrimaryMap<RootSet, SmallVec<u16, 8>>,
}

impl Function {
    /// What an [`Op::FrameState`] describes.
    pub fn frame_state(&self, inst: Value) -> &FrameState {
        let Op::FrameState(state) = self[inst].op else { unreachable!("{inst} is no frame state") };
        &self.frame_states[state]
    }

    /// Whether the collector could free a lowered value unless it sees it. The receiver is a root
    /// in its home throughout.
    pub fn may_be_collected(&self, value: Value) -> bool {
        if self[value].ty != Type::Ref {
            return false;
        }
        match self[value].op {
            Op::Const(_) | Op::Argument(0) | Op::Load(Region::Meta | Region::Cache, ..) => false,
            Op::Call(target) => !target.yields_immortal(),
            _ => !self.is_receiver(value),
        }
    }

    /// The word at which `value` starts, if it is an argument or has been loaded from one's home.
    pub fn argument_word(&self, value: Value) -> Option<u16> {
        match self[value].op {
            Op::Argument(word) | Op::LoadSlot(Slot::Incoming(word)) => Some(word),
            _ => None,
        }
    }

    /// The arguments that are references, other than the `Method*`, each with its word.
    pub fn reference_arguments(&self) -> impl Iterator<Item = (u16, Value)> {
        self.arguments().filter_map(|value| match (self[value].op, self[value].ty) {
            (Op::Argument(word @ 1..), Type::Ref) => Some((word, value)),
            _ => None,
        })
    }
}

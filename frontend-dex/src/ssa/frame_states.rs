//! Describes the frame at each call of a debuggable method.

use ir::{DeadReference, FrameState, Op, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::blocks::Translator;
use super::frame_types::{FrameTypes, Origin, Part, RegisterType};
use crate::dex::{Args, Reg};

/// What the translator needs in order to describe frames.
pub(super) struct FrameStates<'a> {
    types: &'a FrameTypes,
    /// The references that registers held at earlier calls. A dead register cannot be read, but
    /// may still hold one of these.
    seen: FxHashMap<(Reg, Origin), Value>,
}

impl<'a> FrameStates<'a> {
    pub fn new(types: &'a FrameTypes) -> Self {
        Self { types, seen: FxHashMap::default() }
    }
}

impl Translator<'_, '_> {
    /// Adds the [`Op::FrameState`] for the call at the current pc, if the method is debuggable.
    pub(super) fn describe_frame(&mut self, arguments: Args) {
        let Some(mut states) = self.frame_states.take() else { return };
        let registers = states.types.at(self.b.site.pc).expect("every call has its types");
        let (mut state, mut values) = (FrameState::default(), SmallVec::<Value, 16>::new());
        for (reg, register) in (0..).zip(registers) {
            let value = match register.ty {
                RegisterType::Reference(origin) => {
                    if register.is_live || arguments.iter().any(|argument| argument == reg) {
                        let value = self.read(reg, Type::Ref);
                        states.seen.insert((reg, origin), value);
                    }
                    let value = match origin {
                        Origin::Argument => Some(self.argument_in(reg)),
                        _ => states.seen.get(&(reg, origin)).copied(),
                    };
                    match value {
                        Some(value) if register.is_live => value,
                        _ => {
                            state.dead.push(DeadReference { register: reg, value });
                            continue;
                        }
                    }
                }
                _ if !register.is_live => continue,
                RegisterType::Number(Part::Whole | Part::Low) => self.peek(reg),
                // The paths may agree on one word of a constant, and not on the other.
                RegisterType::Constant(Part::Low, _)
                    if registers[usize::from(reg) + 1].ty == RegisterType::Number(Part::High) =>
                {
                    self.peek(reg)
                }
                _ => continue,
            };
            state.live.push(reg);
            values.push(value);
        }
        let state = self.b.frame_states.push(state);
        self.b.effect(Op::FrameState(state), &values);
        self.frame_states = Some(states);
    }

    /// The reference that arrived in `reg`.
    fn argument_in(&mut self, reg: Reg) -> Value {
        self.b.argument(1 + reg - (self.code.registers - self.code.ins), Type::Ref)
    }
}

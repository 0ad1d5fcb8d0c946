//! Chooses each prologue and epilogue: in place, shared, or none.

use super::{Emitter, SlowPath};
use crate::machine::{Address, Callee, Processor, core};
use crate::{FrameShape, Stub};
use art_abi::fault;
use ir::Type;

/// Frames up to this size fit in the stack's reserve without being counted.
const SMALL_FRAME: u32 = 512;

impl<P: Processor> Emitter<'_, P> {
    pub(super) fn prologue(&mut self) {
        let (shape, header) = (self.frame.shape, &self.func.header);
        if !self.frame.exists || self.frame.lazy {
            return;
        }
        if header.checks_stack && !header.hot && shape.size <= SMALL_FRAME {
            P::call_enter(self.out, shape);
        } else {
            if header.probes_stack && shape.size <= SMALL_FRAME {
                P::probe_stack(self.out, fault::PROBE_DISTANCE);
            } else if header.checks_stack || shape.size > SMALL_FRAME {
                let overflow = self.slow_path(SlowPath::Overflow);
                P::check_stack(
                    self.out,
                    if shape.size > SMALL_FRAME { shape.size } else { 0 },
                    overflow,
                );
            }
            P::build_frame(self.out, shape);
        }
        // A method that locks has its `Method*` in the frame, so that register is free.
        let scratch = P::CONVENTION.arguments[0];
        for (index, &name) in self.frame.monitors.iter().enumerate() {
            if index == 0 {
                P::set(self.out, scratch, 0);
            }
            P::store(
                self.out,
                core(scratch),
                Type::Ref,
                Address::Stack(self.frame.named_offset(name)),
            );
        }
    }

    pub(super) fn epilogue(&mut self, result: Type) {
        let live = if result.is_float() { 0 } else { result.words() };
        if !self.frame.exists || self.frame.lazy {
            return P::ret(self.out, FrameShape::default(), live);
        }
        let shape = FrameShape { receiver: false, ..self.frame.shape };
        if self.func.header.polls_on_return {
            let stub = Stub::Leave { frame: shape, returns_root: result == Type::Ref };
            if !(self.func.header.hot && P::POLLS_RETURNS_IN_PLACE) {
                return P::tail_call(self.out, Callee::Stub(stub));
            }
            let known = self
                .slow_paths
                .iter()
                .find(|(_, aside)| matches!(aside, SlowPath::Leave(s) if *s == stub));
            let slow = known
                .map(|&(label, _)| label)
                .unwrap_or_else(|| self.slow_path(SlowPath::Leave(stub)));
            P::poll(self.out, None, slow);
        }
        P::ret(self.out, shape, live);
    }
}

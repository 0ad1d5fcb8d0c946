//! Rematerialisation: values that are cheaper to make again than to keep in a register.
//!
//! Those are constants, arguments in the frame, and the addresses of array elements. regalloc2
//! cannot rematerialise, and would spill them like any other value, so the selector keeps their
//! live ranges short. Each is made at a use, and its register then serves further uses until it
//! [expires](Expiry):
//!
//! - Usually that is a few instructions after its latest use, or at a call or the block's end.
//! - In an innermost loop without calls, the first few are made in the preheader instead, and last
//!   until the loop ends.
//!
//! Either way the definition dominates every use that shares it.

use ir::analysis::Loop;
use ir::{Op, Slot, Value};
use regalloc2::{Operand, RegClass, VReg};

use super::values::is_alias;
use super::{Selector, Word};
use crate::machine::Processor;
use crate::machine::vcode::{InstKind, StackAddress};

/// For how many instructions after a use a rematerialised value stays worth its register.
const REUSE_WINDOW: u32 = 8;

/// Until when the register of a rematerialised value may be used. It is a time on [`Remat`]'s
/// clock, or the tag of a loop. Tags count down from `u32::MAX`, so they never meet the clock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Expiry(u32);

impl Expiry {
    pub const PAST: Self = Self(0);
}

/// Something that a processor computes from IR values, and that nearby instructions can share.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Derived {
    /// `base + offset`
    Offset { base: Value, offset: i32 },
    /// `base + (index << shift)`
    Element { base: Value, index: Value, shift: u8 },
    /// The bits of a shift's count that Java looks at.
    ShiftCount(Value),
}

struct CachedDerived {
    derived: Derived,
    reg: VReg,
    expiry: Expiry,
}

/// The loop being selected, if it is an innermost one without calls and has a preheader.
pub(super) struct HoistingLoop {
    pub lp: Loop,
    /// The number of the preheader's machine block.
    pub preheader: usize,
    /// How many more core and floating-point registers it may spend.
    pub spare_registers: [u8; 2],
}

/// Knows which rematerialised values are still available.
#[derive(Default)]
pub(super) struct Remat {
    /// Counts machine instructions.
    clock: u32,
    /// The expiry of the values that have been hoisted out of the current loop.
    loop_tag: u32,
    hoisting: Option<HoistingLoop>,
    derived: Vec<CachedDerived>,
}

impl Remat {
    pub fn clear(&mut self) {
        (self.clock, self.loop_tag, self.hoisting) = (1, u32::MAX, None);
        self.derived.clear();
    }

    pub fn tick(&mut self) {
        self.clock += 1;
    }

    /// Makes everything expire that has not been hoisted.
    pub fn forget_recent(&mut self) {
        self.clock += REUSE_WINDOW + 1;
    }

    pub fn enter_loop(&mut self, hoisting: Option<HoistingLoop>) {
        self.hoisting = hoisting;
    }

    /// Makes the hoisted values expire, unless selection is still inside their loop.
    pub fn leave_loop_unless(&mut self, is_inside: impl FnOnce(Loop) -> bool) {
        if self.hoisting.take_if(|hoisting| !is_inside(hoisting.lp)).is_some() {
            self.loop_tag -= 1;
        }
    }

    /// The expiry of a value that is made or used now.
    fn after_window(&self) -> Expiry {
        Expiry(self.clock + REUSE_WINDOW)
    }

    /// If a value can still be used, its expiry after that use.
    pub fn renew(&self, expiry: Expiry) -> Option<Expiry> {
        if expiry.0 == self.loop_tag {
            return Some(expiry);
        }
        (self.clock..=self.clock + REUSE_WINDOW).contains(&expiry.0).then(|| self.after_window())
    }

    fn find(&mut self, derived: Derived) -> Option<VReg> {
        let mut cache = std::mem::take(&mut self.derived);
        cache.retain(|cached| self.renew(cached.expiry).is_some());
        let found = cache.iter_mut().find(|cached| cached.derived == derived).and_then(|cached| {
            cached.expiry = self.renew(cached.expiry)?;
            Some(cached.reg)
        });
        self.derived = cache;
        found
    }
}

impl<P: Processor> Selector<'_, P> {
    /// Makes a constant, or loads an argument from the frame, into a new register.
    pub(super) fn rematerialize(&mut self, word: Word) -> VReg {
        let (reg, ty) = (self.new_reg_for(word.0), self.type_of(word));
        let address = match self.func[word.0].op {
            Op::Const(bits) => {
                P::select_constant(self, ty, self.constant(word).map_or(bits, i64::from), reg);
                return reg;
            }
            Op::Argument(0) => StackAddress::METHOD,
            Op::Argument(first) => StackAddress::Slot(Slot::Incoming(first), word.1),
            op => unreachable!("{op} cannot be rematerialised"),
        };
        self.push_kind(InstKind::Load(address, ty), &[Operand::reg_def(reg)]);
        reg
    }

    /// Whether the current block may have a value of this class made before its loop.
    fn can_hoist(&self, class: RegClass) -> bool {
        let has_spare = |hoisting: &HoistingLoop| hoisting.spare_registers[class as usize] > 0;
        !self.func[self.block].cold && self.remat.hoisting.as_ref().is_some_and(has_spare)
    }

    /// Selects `make` here, or in the preheader if it can. Its operands must all be defined before
    /// the loop. Returns its register, and until when that may be used.
    pub(super) fn make_shared(
        &mut self,
        class: RegClass,
        make: impl FnOnce(&mut Self) -> VReg,
    ) -> (VReg, Expiry) {
        let (hoists, first) = (self.can_hoist(class), self.code.insts.len());
        // What `make` needs for itself moves along with it, and spends no register of the loop's.
        let hoisting = self.remat.hoisting.take();
        let reg = make(self);
        self.remat.hoisting = hoisting;
        let Some(hoisting) = self.remat.hoisting.as_mut().filter(|_| hoists) else {
            return (reg, self.remat.after_window());
        };
        hoisting.spare_registers[class as usize] -= 1;
        self.code.move_to_end_of(hoisting.preheader, first);
        (reg, Expiry(self.remat.loop_tag))
    }

    /// A register with `base + offset` that `make` sets once, before the loop, if that is possible.
    pub fn hoisted_sum(
        &mut self,
        base: Value,
        offset: i32,
        make: impl FnOnce(&mut Self, VReg) -> VReg,
    ) -> Option<VReg> {
        let derived = Derived::Offset { base, offset };
        if let Some(reg) = self.remat.find(derived) {
            return Some(reg);
        }
        let (lp, loops) = (self.remat.hoisting.as_ref()?.lp, &self.flow.loops);
        let is_invariant = !loops.contains(lp, self.uses[base].block) && !is_alias(self.func, base);
        if !is_invariant || !self.can_hoist(RegClass::Int) {
            return None;
        }
        let (reg, expiry) = self.make_shared(RegClass::Int, |this| {
            let base = this.fresh_reg(base);
            make(this, base)
        });
        self.remat.derived.push(CachedDerived { derived, reg, expiry });
        // The sum points into the array, and is no root. If the loop can be suspended, a use
        // inside it keeps the array alive on every trip.
        let mut insts = loops.blocks(lp).iter().flat_map(|&block| &self.func[block].insts);
        if insts.any(|&inst| matches!(self.func[inst].op, Op::Call(_) | Op::Poll)) {
            self.keep_alive(base);
        }
        Some(reg)
    }

    /// A register with `derived`, which `make` sets unless a nearby instruction has needed it too.
    pub fn shared(&mut self, derived: Derived, make: impl FnOnce(&mut Self) -> VReg) -> VReg {
        self.remat.find(derived).unwrap_or_else(|| {
            let (reg, expiry) = (make(self), self.remat.after_window());
            self.remat.derived.push(CachedDerived { derived, reg, expiry });
            reg
        })
    }
}

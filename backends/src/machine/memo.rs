//! Remembers the allocations of short functions. Most methods are short, and pose one of few
//! problems, while regalloc2 spends as long on setting out as on solving them.

use regalloc2::{Function, Inst};
use rustc_hash::FxHashMap;

use super::Processor;
use super::allocated::Allocated;
use super::vcode::{Kind, VCode};

/// Longer functions rarely repeat.
const MAX_INSTS: usize = 24;
const CAPACITY: usize = 2048;

#[derive(Default)]
pub(super) struct Memo {
    known: FxHashMap<Box<[u64]>, Allocated>,
    problem: Vec<u64>,
}

impl Memo {
    /// Writes down all that the allocator sees of `code`, given which registers it may use.
    /// Returns whether the function is one to remember.
    pub fn pose<P: Processor>(&mut self, code: &VCode<P>, environment: u64) -> bool {
        if code.insts.len() > MAX_INSTS {
            return false;
        }
        let pack = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        self.problem.clear();
        self.problem.extend([environment, pack(code.insts.len() as u32, code.blocks.len() as u32)]);
        for (index, inst) in code.insts.iter().enumerate() {
            let operands = code.inst_operands(Inst::new(index));
            let lost = match inst.kind {
                Kind::Call(target, _) => {
                    1 + u32::from(target.linkage().is_light()) + 2 * u32::from(code.has_floats)
                }
                _ => 0,
            };
            self.problem.push(pack(lost, operands.len() as u32));
            self.problem.extend(operands.iter().map(|operand| operand.bits()));
        }
        for (index, block) in code.blocks.iter().enumerate() {
            let succs = code.succs(index);
            self.problem
                .push(pack(block.insts.end << 1 | u32::from(block.cold), succs.len() as u32));
            self.problem.push(pack(block.params.len() as u32, block.args.len() as u32));
            self.problem.extend(succs.iter().map(|succ| succ.index() as u64));
        }
        self.problem.extend(code.lists.iter().map(|reg| reg.bits() as u64));
        true
    }

    /// The solution to the problem last posed.
    pub fn recall(&self) -> Option<&Allocated> {
        self.known.get(&self.problem[..])
    }

    /// Yields any earlier solution.
    pub fn remember(&mut self, allocated: &Allocated) -> Option<Allocated> {
        if self.known.len() == CAPACITY {
            self.known.clear();
        }
        self.known.insert(self.problem[..].into(), allocated.clone())
    }
}

//! Copies a loop, and moves its checks and guards to before it.

use smallvec::SmallVec;

use super::condition::{Condition, Trips};
use crate::analysis::Cfg;
use crate::transform::{Cloner, Source};
use crate::{Block, Builder, Function, Op, Site, Type, Value};

/// A copy pays if it has no more instructions than this for each check that goes, and for each guard.
const SIZE_PER_CHECK: usize = 12;
const SIZE_PER_GUARD: usize = 36;

pub(super) struct Plan {
    pub preheader: Block,
    /// The loop, with its header first.
    pub blocks: Vec<Block>,
    pub trips: Option<Trips>,
    pub conditions: SmallVec<Condition, 4>,
    pub checks: SmallVec<Value, 8>,
    pub guards: SmallVec<Guard, 2>,
    /// How many further checks and guards test something that may then leave the loop.
    pub later_checks: usize,
}

/// The branch that ends `block`, and chooses between an inlined body and its fallback.
#[derive(Clone, Copy)]
pub(super) struct Guard {
    pub block: Block,
    /// The position of the edge to the body.
    pub passing: usize,
    /// The instruction that starts the body, if it gives the receiver the type that has been shown.
    pub refine: Option<Value>,
}

/// A loop as it was, with all its checks.
pub(super) struct SlowLoop {
    /// The block that enters it.
    pub entry: Block,
    /// Each value of the loop with its copy, for SSA form to be rebuilt.
    pub pairs: Vec<[Value; 2]>,
}

impl Plan {
    pub fn require(&mut self, condition: Condition) {
        for known in &mut self.conditions {
            if let Some(merged) = known.merged(condition) {
                return *known = merged;
            }
        }
        self.conditions.push(condition);
    }

    pub fn is_empty(&self) -> bool {
        self.conditions.is_empty()
    }

    /// Whether hoisting may bring more to test, once the plan has been carried out.
    pub fn expects_more(&self) -> bool {
        self.later_checks > 0 || !self.guards.is_empty()
    }

    /// Whether what goes is worth a copy of the loop.
    pub fn pays(&self, func: &Function) -> bool {
        let size: usize = self.blocks.iter().map(|&block| func[block].insts.len()).sum();
        let checks = self.checks.len() + self.later_checks;
        size <= SIZE_PER_CHECK * checks + SIZE_PER_GUARD * self.guards.len()
    }

    /// Copies the loop, and then carries out the plan.
    pub fn copy_loop(&self, func: &mut Function, cloner: &mut Cloner) -> SlowLoop {
        cloner.start(func);
        cloner.clone_region(func, Source::Same, &self.blocks);
        let mut pairs = cloner.pairs(func, &self.blocks);
        pairs.retain(|&[value, _]| func[value].ty != Type::Void);
        self.blocks.iter().for_each(|&block| func[cloner.block(block)].cold = true);

        let (args, site) = self.entry(func);
        let b = &mut Builder { block: self.preheader, func, site };
        let entry = cold_jump(b, cloner.block(self.blocks[0]), &args);
        self.replace_checks(func, entry);
        SlowLoop { entry, pairs }
    }

    /// Carries out the plan for a loop that has its copy already.
    pub fn test_again(&self, func: &mut Function, cfg: &Cfg, entry: Block) {
        // Rebuilding SSA form may have given the entry parameters, for an earlier loop's values.
        // Those are the same at every test.
        let (pred, edge) = cfg.preds(entry)[0];
        let args = SmallVec::<Value, 4>::from(func.list(func[pred].edges[edge as usize].args));
        let b = &mut Builder { block: self.preheader, site: self.entry(func).1, func };
        let slow = cold_jump(b, entry, &args);
        self.replace_checks(func, slow);
    }

    /// What the preheader passes to the loop, and where.
    fn entry(&self, func: &Function) -> (SmallVec<Value, 8>, Site) {
        let site = Site { pc: func[func.terminator(self.preheader)].site.pc, ..Site::default() };
        (func.list(func[self.preheader].edges[0].args).into(), site)
    }

    /// Takes the checks out of the loop, and leaves for `slow` before it unless they would pass.
    fn replace_checks(&self, func: &mut Function, slow: Block) {
        for &block in &self.blocks {
            func[block].insts.retain(|inst| !self.checks.contains(inst));
        }
        let (args, site) = self.entry(func);
        func[self.preheader].insts.pop();
        func[self.preheader].edges.clear();
        let (b, mut span) = (&mut Builder { block: self.preheader, func, site }, None);
        for &condition in &self.conditions {
            condition.test(b, self.trips, &mut span, slow);
        }
        self.guards.iter().for_each(|guard| guard.remove(b));
        b.jump(self.blocks[0], &args);
    }
}

/// Makes a cold block that only jumps.
fn cold_jump(b: &mut Builder<'_>, target: Block, args: &[Value]) -> Block {
    let block = b.cold_block();
    b.block = block;
    b.jump(target, args);
    block
}

impl Guard {
    /// Makes the branch a jump. The builder stands where the guard is known to pass.
    fn remove(self, b: &mut Builder<'_>) {
        let (branch, edge) = (b.terminator(self.block), b[self.block].edges[self.passing]);
        b.redefine(branch, Op::Jump, &[]);
        b[self.block].edges = [edge].into();
        if let Some(refine) = self.refine {
            b[edge.block].insts.remove(0);
            b.func[b.block].insts.push(refine);
        }
    }
}

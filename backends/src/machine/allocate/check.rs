//! Has regalloc2's checker judge the final allocation of the whole code, temporaries included.
//!
//! The code is presented once more, with no value left out, and our result is dressed as regalloc2's
//! own output. So this also covers the renaming of registers and the removal of moves.

use regalloc2::checker::Checker;
use regalloc2::{Edit, Function, Inst, MachineEnv, Output, ProgPoint};

use super::problem::{Origins, Problem};
use super::temporaries::Temporaries;
use crate::Error;
use crate::machine::Processor;
use crate::machine::allocated::{Allocated, InstOrMove};
use crate::machine::vcode::VCode;

pub(super) fn check<P: Processor>(
    code: &VCode<P>,
    allocated: &Allocated,
    env: &MachineEnv,
) -> Result<(), Error> {
    let (mut problem, mut origins) = (Problem::default(), Origins::default());
    problem.build(code, &Temporaries::default(), &mut origins);

    let mut output = Output { num_spillslots: allocated.spill_words, ..Output::default() };
    let places = origins.operands.iter().map(|&(_, at)| allocated.places[at as usize]);
    output.allocs.extend(places.map(regalloc2::Allocation::from));
    let mut first = 0;
    for group in 0..problem.num_insts() {
        output.inst_alloc_offsets.push(first);
        first += problem.inst_operands(Inst::new(group)).len() as u32;
    }
    // The next group to start. A move goes before it.
    let mut next = 0;
    for &step in allocated.all_steps() {
        match step {
            InstOrMove::Move { from, to } => {
                let edit = Edit::Move { from: from.into(), to: to.into() };
                output.edits.push((ProgPoint::before(Inst::new(next)), edit));
            }
            InstOrMove::Inst(inst) => next += usize::from(origins.insts.get(next) == Some(&inst)),
        }
    }
    let mut checker = Checker::new(&problem, env);
    checker.prepare(&output);
    checker.run().map_err(|errors| Error::Checker(format!("{errors:?}")))
}

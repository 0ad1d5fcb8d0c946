//! The registers that are left where not everything fits.
//!
//! A point is *crowded* if more variables of a class are live there than it has registers for. At a
//! call those are only the callee-saved ones. No other point limits anything, so only these are kept.

use std::ops::Range;

use ir::analysis::refill;
use regalloc2::RegClass;

use super::gaps::{Gap, Gaps};
use crate::machine::vcode::span;
use crate::machine::{Processor, RegSet};

#[derive(Default)]
pub(super) struct Room {
    /// For each class and point, how many of `free` come before it.
    positions: [Vec<u32>; 2],
    /// For each crowded point, how many more variables it can hold.
    free: Vec<i32>,
    /// For each point, how many gaps start there less how many end.
    changes: Vec<i32>,
}

impl Room {
    pub fn compute<P: Processor>(&mut self, gaps: &Gaps) {
        self.free.clear();
        for class in [RegClass::Int, RegClass::Float] {
            let taken = &gaps.taken[class as usize];
            refill(&mut self.changes, taken.len() + 1, 0);
            for gap in gaps.all.iter().filter(|gap| gap.class == class) {
                self.changes[gap.points.start as usize] += 1;
                self.changes[gap.points.end as usize] -= 1;
            }
            let registers = RegSet::allocatable::<P>().count(class) as i32;
            let (positions, mut passing) = (&mut self.positions[class as usize], 0);
            positions.clear();
            for (taken, change) in taken.iter().zip(&self.changes) {
                positions.push(self.free.len() as u32);
                passing += change;
                if passing > 0 && passing + taken > registers {
                    self.free.push(registers - taken);
                }
            }
            positions.push(self.free.len() as u32);
        }
    }

    /// The crowded points among `points`.
    fn crowded(&self, class: RegClass, points: &Range<u32>) -> Range<u32> {
        let positions = &self.positions[class as usize];
        positions[points.start as usize]..positions[points.end as usize]
    }

    /// How many crowded points a gap has.
    pub fn length(&self, gap: &Gap) -> usize {
        self.crowded(gap.class, &gap.points).len()
    }

    /// Whether a register is left throughout a gap.
    pub fn fits(&self, gap: &Gap) -> bool {
        self.free[span(&self.crowded(gap.class, &gap.points))].iter().all(|&free| free > 0)
    }

    pub fn claim(&mut self, gap: &Gap) {
        let points = self.crowded(gap.class, &gap.points);
        self.free[span(&points)].iter_mut().for_each(|free| *free -= 1);
    }
}

//! Gives a spill slot to each variable that is ever stored.
//!
//! Variables share a slot if one is dead, in the order of the code, before the other is first live.

use std::ops::Range;

use ir::analysis::refill;
use regalloc2::RegClass;

use super::gaps::Gap;
use super::points::Point;
use crate::machine::Allocation;

/// A slot may be accessed this many points outside its variable's gaps, by the instructions that
/// start and end them.
const MARGIN: Point = 2;

#[derive(Clone)]
struct Extent {
    variable: u32,
    class: RegClass,
    points: Range<Point>,
}

#[derive(Default)]
pub(super) struct Slots {
    /// For each variable.
    of: Vec<Allocation>,
    extents: Vec<Option<Extent>>,
}

impl Slots {
    pub fn of(&self, variable: u32) -> Allocation {
        self.of[variable as usize]
    }

    /// Takes the slots from `first` on, and returns where they end.
    pub fn assign(
        &mut self,
        variables: usize,
        gaps: &[Gap],
        in_slot: &[bool],
        first: usize,
    ) -> usize {
        refill(&mut self.extents, variables, None);
        for (&Gap { variable, class, ref points, .. }, _) in
            gaps.iter().zip(in_slot).filter(|it| *it.1)
        {
            self.extents[variable as usize] =
                Some(Extent { variable, class, points: points.clone() });
        }
        for gap in gaps {
            if let Some(Extent { points, .. }) = &mut self.extents[gap.variable as usize] {
                *points = points.start.min(gap.points.start)..points.end.max(gap.points.end);
            }
        }
        let mut stored: Vec<_> = self.extents.drain(..).flatten().collect();
        stored.sort_by_key(|extent| extent.points.start);

        refill(&mut self.of, variables, Allocation::NONE);
        // Each slot so far, with its latest variable.
        let (mut taken, mut next) = (Vec::<(usize, Extent)>::new(), first);
        for extent in stored {
            let is_free = |(_, last): &(usize, Extent)| {
                last.class == extent.class && last.points.end + 2 * MARGIN <= extent.points.start
            };
            let slot = match taken.iter().position(is_free) {
                Some(position) => taken.swap_remove(position).0,
                None => {
                    let words = if extent.class == RegClass::Int { 1 } else { 2 };
                    next += words;
                    next - words
                }
            };
            self.of[extent.variable as usize] = Allocation::of_slot(slot);
            taken.push((slot, extent));
        }
        next
    }
}

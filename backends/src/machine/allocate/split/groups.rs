//! Sorts numbers into groups, in linear time.

use ir::analysis::refill;

/// Members by the number of their group, which is a counting sort.
#[derive(Default)]
pub(super) struct Groups {
    members: Vec<u32>,
    /// Where each group starts among the members, and where the last one ends.
    starts: Vec<u32>,
}

impl Groups {
    /// Takes pairs of a group, which is below `count`, and a member. Members keep their order.
    pub fn fill(&mut self, count: usize, pairs: impl Iterator<Item = (u32, u32)> + Clone) {
        refill(&mut self.starts, count + 2, 0);
        pairs.clone().for_each(|(group, _)| self.starts[group as usize + 2] += 1);
        let mut total = 0;
        for start in &mut self.starts {
            total += *start;
            *start = total;
        }
        refill(&mut self.members, total as usize, 0);
        // Each group's cursor ends up as the start of the next.
        for (group, member) in pairs {
            let cursor = &mut self.starts[group as usize + 1];
            self.members[*cursor as usize] = member;
            *cursor += 1;
        }
    }

    pub fn get(&self, group: usize) -> &[u32] {
        &self.members[self.starts[group] as usize..self.starts[group + 1] as usize]
    }

    /// The groups that have members.
    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        let bounds = self.starts.array_windows().filter(|[start, end]| start < end);
        bounds.map(|&[start, end]| &self.members[start as usize..end as usize])
    }
}

//! Rebuilds SSA form after a region has been given a second version, which control can switch to.

use cranelift_entity::EntityRef;

use super::{SsaBuilder, Use};
use crate::analysis::Cfg;
use crate::{Block, Function, Value};

/// Makes each use of either value of a pair take whichever was defined last.
///
/// Control never passes from the copy into the middle of the `original` blocks, so the uses there
/// are right as they are.
pub(crate) fn merge_versions(
    func: &mut Function,
    cfg: &Cfg,
    ssa: &mut SsaBuilder,
    pairs: &[[Value; 2]],
    original: &[Block],
) {
    let mut pair_of = vec![None; func.insts.len()];
    for (index, pair) in pairs.iter().enumerate() {
        pair.iter().for_each(|value| pair_of[value.index()] = Some(index));
    }
    let mut is_original = vec![false; func.blocks.len()];
    original.iter().for_each(|block| is_original[block.index()] = true);
    let homes = func.homes(&cfg.order);
    let mut uses = Vec::new();
    for &block in cfg.order.iter().filter(|block| !is_original[block.index()]) {
        for used in Use::all_in(func, block).filter(|it| homes[it.value.index()] != Some(block)) {
            uses.extend(pair_of[used.value.index()].map(|pair| (pair, used)));
        }
    }
    uses.sort_by_key(|&(pair, _)| pair);
    for uses in uses.chunk_by(|a, b| a.0 == b.0) {
        let pair = pairs[uses[0].0];
        ssa.start(func, func[pair[0]].ty);
        for value in pair {
            homes[value.index()].into_iter().for_each(|home| ssa.define(home, value));
        }
        for (_, used) in uses {
            let reaching = ssa.value_at_start(func, cfg, used.block, &mut |_, _| None);
            used.set(func, reaching);
        }
    }
}

//! Pointer stepping: a loop that walks along an array keeps the element's address.
//!
//! ```text
//! for (i = s; i < n; i++)                  for (i = s, p = &a[s]; i < n; i++)
//!     sum += a[i];             becomes         sum += *p++;
//! ```
//!
//! It is for a processor whose floating-point accesses take no index, but can step their base. Each
//! then saves the sum of the array and the index. The step directly follows the trip's last access,
//! where instruction selection looks for it. The pointer is no root, so the loop keeps the array alive.

use smallvec::SmallVec;

use crate::analysis::{Flow, Frequency, Induction, Location, Loop};
use crate::{Block, Builder, Function, Op, Region, Site, Type, Value};

/// Each pointer takes a register.
const MAX_POINTERS: usize = 3;

/// The accesses that a loop makes to the element of one array that its counter indexes.
struct Walk {
    location: Location,
    start: Value,
    accesses: SmallVec<(Block, Value), 2>,
}

pub(super) fn step_pointers(func: &mut Function, flow: &Flow) {
    let has_floats = || func.insts.values().any(|inst| inst.ty.is_float());
    if flow.loops.data.is_empty() || !has_floats() {
        return;
    }
    let homes = func.homes(&flow.cfg.order);
    for (lp, data) in &flow.loops.data {
        let suits = data.height == 0
            && flow.frequency(func, data.header) >= Frequency::LOOP
            && !flow.loops.makes_calls(func, lp)
            && !flow.loops.blocks(lp).iter().any(|&block| func.is_handler(block));
        let Some(preheader) = flow.loops.preheader(func, &flow.cfg, lp).filter(|_| suits) else {
            continue;
        };
        for walk in find_walks(func, flow, &homes, lp).iter().take(MAX_POINTERS) {
            walk.apply(func, flow, lp, preheader);
        }
    }
}

/// The walks whose last access is made on every trip.
fn find_walks(func: &Function, flow: &Flow, homes: &[Option<Block>], lp: Loop) -> Vec<Walk> {
    let counters: SmallVec<_, 2> =
        Induction::all(func, flow, lp).filter(|it| it.step == 1).collect();
    let mut walks = Vec::<Walk>::new();
    for &block in flow.loops.blocks(lp) {
        for &inst in &func[block].insts {
            let Some(location) = Location::of(func, inst) else { continue };
            let Some(counter) = counters.iter().find(|it| location.index == Some(it.counter))
            else {
                continue;
            };
            if location.region != Region::Element
                || !location.ty.is_float()
                || location.offset != location.width.array_data()
                || !flow.loops.is_invariant(lp, homes, location.base)
            {
                continue;
            }
            match walks.iter_mut().find(|walk| walk.location == location) {
                Some(walk) => walk.accesses.push((block, inst)),
                None => walks.push(Walk {
                    location,
                    start: counter.start,
                    accesses: [(block, inst)].into(),
                }),
            }
        }
    }
    let header = flow.loops.data[lp].header;
    let latches = || flow.cfg.preds(header).iter().filter(|it| flow.loops.contains(lp, it.0));
    walks.retain(|walk| {
        let (last, _) = walk.accesses[walk.accesses.len() - 1];
        latches().all(|&(latch, _)| flow.cfg.dominates(last, latch))
    });
    walks
}

impl Walk {
    fn apply(&self, func: &mut Function, flow: &Flow, lp: Loop, preheader: Block) {
        let (Location { base: array, offset, width, .. }, header) =
            (self.location, flow.loops.data[lp].header);
        let jump = func[preheader].insts.pop().expect("a preheader jumps");
        let site = Site { pc: func[jump].site.pc, ..Site::default() };
        let b = &mut Builder { func, block: preheader, site };
        let (address, skipped) =
            (b.bitcast(array, Type::I32), b.shl(self.start, i32::from(width.shift())));
        let element = b.add(address, skipped);
        let first = b.add(element, offset);
        b.append(jump);

        let pointer = func.add_param(header, Type::I32);
        for &(_, access) in &self.accesses {
            match func[access].op {
                Op::Load(..) => func.redefine(access, Op::Load(Region::Raw, width, 0), &[pointer]),
                _ => func.redefine(
                    access,
                    Op::Store(Region::Raw, width, 0),
                    &[func.args(access)[0], pointer],
                ),
            }
        }
        let (block, last) = self.accesses[self.accesses.len() - 1];
        let size = func.constant(Type::I32, 1 << width.shift());
        let next = func.create(Op::Add, Type::I32, &[pointer, size], site);
        let keep = func.create(Op::KeepAlive, Type::Void, &[array], site);
        let after =
            func[block].insts.iter().position(|&inst| inst == last).expect("it is there") + 1;
        func[block].insts.splice(after..after, [next, keep]);
        for &(pred, edge) in flow.cfg.preds(header) {
            func.add_edge_argument(
                pred,
                edge as usize,
                if pred == preheader { first } else { next },
            );
        }
    }
}

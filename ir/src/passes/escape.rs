//! Scalar replacement: turns the fields of an object that nothing else sees into SSA variables.
//!
//! An object is *seen* by any use other than a load or store of its own fields. If that happens
//! nowhere, it goes. If it happens only in cold code, the object is made where control enters that
//! code, from the values that its fields have there. This is sound as long as control cannot get
//! from there back to a use that still takes the object for its fields.
//!
//! ```text
//! p = new P; p.x = a;                          if (rare) {
//! if (rare) return f(p);        becomes            p = new P; p.x = a; return f(p);
//! return p.x;                                  }
//!                                              return a;
//! ```
//!
//! The latest object goes first. Its loads then yield what was stored, which may free another.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::remove_dead_code;
use crate::analysis::{Cfg, Location};
use crate::builder::{Rewrite, rewrite_block};
use crate::pipeline::Context;
use crate::transform::{SsaBuilder, Use, funnel, simplify_cfg};
use crate::{
    Block, Builder, ClassId, ClassRef, Cond, Function, InvokeKind, Need, Op, Pass, Region, Type,
    Value, World,
};

/// The most objects of one function that are removed. Each costs a walk over it.
const MAX_OBJECTS: usize = 24;
/// The most instructions that making one object in cold code may take, in all places together.
const MAX_REBUILDING: usize = 32;

pub(crate) fn remove_objects(func: &mut Function, cx: &mut Context<'_>) {
    if !cx.passes.has(Pass::Escape) || !has_candidate(func, &cx.flow.cfg) {
        return;
    }
    if cx.flow.cfg.has_cycle && func.insts.values().any(|inst| matches!(inst.op, Op::TryNew(_))) {
        // A parameter that nothing reads would count as seeing its arguments.
        remove_dead_code(func, cx);
        gather_cold_entries(func, cx);
    }
    for _ in 0..MAX_OBJECTS {
        let objects = find_objects(func, &cx.flow.cfg, cx.world);
        let Some(plan) = objects.into_iter().rev().find_map(|it| it.plan(func, cx)) else { return };
        plan.apply(func, cx);
        simplify_cfg(func, cx.flow);
    }
}

/// Whether some new object is not at once the receiver of a call, as most are of their constructor.
fn has_candidate(func: &Function, cfg: &Cfg) -> bool {
    cfg.order.iter().any(|&block| {
        let mut made = SmallVec::<Value, 4>::new();
        for &inst in &func[block].insts {
            match func[inst].op {
                Op::New(_) | Op::TryNew(_) => made.push(inst),
                Op::Invoke(InvokeKind::Direct, ..) if made.last() == func.args(inst).first() => {
                    made.pop();
                }
                _ => {}
            }
        }
        !made.is_empty()
    })
}

/// Leads the edges that pass a new object into a cold block through one cold block, which passes
/// the object on. That moves the use to where the object can be made.
fn gather_cold_entries(func: &mut Function, cx: &mut Context<'_>) {
    let (cfg, blocks) = (&cx.flow.cfg, func.blocks.len());
    for &target in &cfg.order {
        if !func[target].cold || func.is_handler(target) || func[target].params.is_empty() {
            continue;
        }
        let entries = cfg.preds(target).iter().copied().filter(|&(source, _)| !func[source].cold);
        let entries: SmallVec<_, 4> = entries.collect();
        let passes_object = |&(source, index): &(Block, u32)| {
            let args = func.list(func[source].edges[index as usize].args);
            args.iter().any(|&arg| matches!(func[arg].op, Op::TryNew(_)))
        };
        if entries.iter().any(passes_object) {
            funnel(func, &entries, target);
        }
    }
    if func.blocks.len() != blocks {
        cx.flow.compute(func);
    }
}

/// An allocation, and all that is done with it.
struct Object {
    value: Value,
    class: ClassId,
    home: Block,
    /// Each field that is read or written.
    fields: SmallVec<Location, 4>,
    uses: Vec<Use>,
    is_read: bool,
    is_seen: bool,
    /// Whether code that is not cold sees it, which settles the matter.
    is_seen_often: bool,
}

fn find_objects(func: &Function, cfg: &Cfg, world: &dyn World) -> Vec<Object> {
    let mut objects = Vec::<Object>::new();
    for &block in &cfg.order {
        for &value in &func[block].insts {
            let class = match func[value].op {
                Op::New(class) => class.known(),
                Op::TryNew(class) => Some(class),
                _ => None,
            };
            objects.extend(class.map(|class| Object {
                value,
                class,
                home: block,
                fields: SmallVec::new(),
                uses: Vec::new(),
                is_read: false,
                is_seen: false,
                is_seen_often: false,
            }));
        }
    }
    let mut positions = vec![None; func.insts.len()];
    for (position, object) in objects.iter().enumerate() {
        positions[object.value.index()] = Some(position);
    }
    for &block in &cfg.order {
        for used in Use::all_in(func, block) {
            if let Some(position) = positions[func.unrefined(used.value).index()] {
                objects[position].note(func, world, used);
            }
        }
    }
    objects
}

/// Whether `inst` is the test that follows a `TryNew`.
fn is_null_test(func: &Function, inst: Value) -> bool {
    matches!(func[inst].op, Op::Branch(Cond::Eq | Cond::Ne))
        && func.as_constant(func.args(inst)[1]) == Some(0)
}

impl Object {
    fn note(&mut self, func: &Function, world: &dyn World, used: Use) {
        if self.is_seen_often {
            return;
        }
        self.uses.push(used);
        let is_private = used.user().is_some_and(|inst| match func[inst].op {
            Op::Refine(_) | Op::KeepAlive | Op::Publish => true,
            Op::Store(..) if used.position == 0 => false,
            // After a cast that always fails, code may name the fields of any class.
            Op::Load(Region::Field(owner), ..) | Op::Store(Region::Field(owner), ..)
                if world.is_subtype(self.class, owner) =>
            {
                let field = Location::of(func, inst).expect("it is an access");
                if !self.fields.iter().any(|known| is_same_field(known, &field)) {
                    self.fields.push(field);
                }
                self.is_read |= matches!(func[inst].op, Op::Load(..));
                true
            }
            _ => is_null_test(func, inst),
        });
        self.is_seen |= !is_private;
        self.is_seen_often |= !is_private && (!func[used.block].cold || func[self.home].cold);
    }

    fn plan(self, func: &Function, cx: &Context<'_>) -> Option<Plan> {
        if self.is_seen_often {
            return None;
        }
        // A store within a `try` would have to reach its handlers too.
        let cfg = &cx.flow.cfg;
        let has_values =
            self.is_read || self.is_seen || self.fields.iter().any(|it| it.ty == Type::Ref);
        if has_values && cfg.order.iter().any(|&block| func.is_handler(block)) {
            return None;
        }
        let overlap =
            |a: &Location| self.fields.iter().any(|b| a.offset == b.offset && a.ty != b.ty);
        if self.fields.iter().any(overlap) {
            return None;
        }
        if !self.is_seen {
            return Some(Plan { object: self, frontier: Vec::new() });
        }
        let frontier = self.find_frontier(func, cfg);
        let size = frontier.chunk_by(|a, b| a.target == b.target).count() * (1 + self.fields.len());
        let info = cx.world.class(self.class);
        let can_rebuild =
            (info.index.is_some() || info.address.is_some()) && size <= MAX_REBUILDING;
        (can_rebuild && !self.rejoins(func, &frontier)).then_some(Plan { object: self, frontier })
    }

    /// The edges by which the object enters the cold code that uses it.
    fn find_frontier(&self, func: &Function, cfg: &Cfg) -> Vec<FrontierEdge> {
        let (mut is_visited, mut frontier) = (vec![false; func.blocks.len()], Vec::new());
        let mut work: Vec<Block> = self.uses.iter().map(|used| used.block).collect();
        while let Some(target) = work.pop() {
            if !func[target].cold || std::mem::replace(&mut is_visited[target.index()], true) {
                continue;
            }
            for &(source, index) in cfg.preds(target) {
                if func[source].cold {
                    work.push(source);
                } else {
                    frontier.push(FrontierEdge { source, index: index as usize, target });
                }
            }
        }
        frontier
    }

    /// Whether control can get from the frontier to a place where the same object is still only its
    /// fields. Passing the allocation makes it another object.
    fn rejoins(&self, func: &Function, frontier: &[FrontierEdge]) -> bool {
        let mut is_virtual_in = vec![false; func.blocks.len()];
        let users = self.uses.iter().map(|used| used.block).filter(|&block| !func[block].cold);
        for block in users.chain(frontier.iter().map(|edge| edge.source)) {
            is_virtual_in[block.index()] = true;
        }
        let mut is_visited = vec![false; func.blocks.len()];
        let mut work: Vec<Block> = frontier.iter().map(|edge| edge.target).collect();
        while let Some(block) = work.pop() {
            if block == self.home || std::mem::replace(&mut is_visited[block.index()], true) {
                continue;
            }
            if is_virtual_in[block.index()] {
                return true;
            }
            work.extend(func[block].edges.iter().map(|edge| edge.block));
        }
        false
    }
}

fn is_same_field(a: &Location, b: &Location) -> bool {
    (a.offset, a.ty) == (b.offset, b.ty)
}

struct FrontierEdge {
    source: Block,
    index: usize,
    target: Block,
}

struct Plan {
    object: Object,
    /// The edges to one target are adjacent.
    frontier: Vec<FrontierEdge>,
}

impl Plan {
    fn apply(self, func: &mut Function, cx: &mut Context<'_>) {
        let object = &self.object;
        // The object has its exact class from the start, so it needs no refinement.
        for used in &object.uses {
            used.set(func, object.value);
        }
        let mut blocks: Vec<Block> = object.uses.iter().map(|used| used.block).collect();
        if object.is_seen {
            blocks.retain(|&block| !func[block].cold);
            blocks.extend(self.rebuild_in_cold_code(func, cx));
        }
        blocks.push(object.home);
        blocks.sort_unstable();
        blocks.dedup();
        blocks.iter().for_each(|&block| self.keep_fields_alive(func, block));
        for field in &object.fields {
            self.promote(func, &cx.flow.cfg, &mut cx.scratch.ssa, &blocks, field);
        }
        for &block in &blocks {
            self.remove_remains(func, block);
        }
        func.resolve_all();
    }

    /// Makes a real object at the frontier, for all cold uses. Yields the blocks that make it.
    fn rebuild_in_cold_code(&self, func: &mut Function, cx: &mut Context<'_>) -> Vec<Block> {
        let object = &self.object;
        let mut copies = Vec::new();
        for edges in self.frontier.chunk_by(|a, b| a.target == b.target) {
            // Other ways into the target may bring the real object already.
            let maker = func.add_block();
            func[maker].cold = true;
            let target = edges[0].target;
            let params = func[target].params.clone();
            let args: Vec<Value> =
                params.iter().map(|&it| func.add_param(maker, func[it].ty)).collect();
            edges.iter().for_each(|edge| func[edge.source].edges[edge.index].block = maker);
            let site = func[object.value].site;
            let b = &mut Builder { func, block: maker, site };
            let copy = b.ins(Op::New(ClassRef::Ready(object.class)), Type::Ref, &[]);
            for field in &object.fields {
                let value = b.load(field.region, field.ty, object.value, field.offset);
                b.effect(Op::Store(field.region, field.width, field.offset), &[value, copy]);
            }
            b.effect(Op::Publish, &[copy]);
            // What an edge passes is seen in its source, which is not cold, so it is not the object.
            b.jump(target, &args);
            copies.push((maker, copy));
        }
        let (cfg, ssa) = (&mut cx.flow.cfg, &mut cx.scratch.ssa);
        cfg.find_edges(func);
        ssa.start(func, Type::Ref);
        copies.iter().for_each(|&(maker, copy)| ssa.define(maker, copy));
        for used in &object.uses {
            if func[used.block].cold {
                let real = ssa.value_at_start(func, cfg, used.block, &mut |_, _| None);
                used.set(func, real);
            }
        }
        copies.into_iter().map(|(maker, _)| maker).collect()
    }

    /// Where the object was kept alive, keeps what it refers to.
    fn keep_fields_alive(&self, func: &mut Function, block: Block) {
        let object = &self.object;
        rewrite_block(func, block, |b, inst| {
            if b.matches(inst, Op::KeepAlive) != Some([object.value]) {
                return Rewrite::Keep;
            }
            for field in object.fields.iter().filter(|field| field.ty == Type::Ref) {
                let value = b.load(field.region, field.ty, object.value, field.offset);
                b.effect(Op::KeepAlive, &[value]);
            }
            Rewrite::Remove
        });
    }

    /// Replaces each load of a field in `blocks` by the value last stored.
    fn promote(
        &self,
        func: &mut Function,
        cfg: &Cfg,
        ssa: &mut SsaBuilder,
        blocks: &[Block],
        field: &Location,
    ) {
        let (object, zero) = (self.object.value, func.constant(field.ty, 0));
        let is_access = |it: Location| it.base == object && is_same_field(&it, field);
        let mut early_loads = Vec::new();
        ssa.start(func, field.ty);
        for &block in blocks {
            let mut current = None;
            for position in 0..func[block].insts.len() {
                let inst = func[block].insts[position];
                match (func[inst].op, current) {
                    _ if inst == object => current = Some(zero),
                    _ if !Location::of(func, inst).is_some_and(is_access) => {}
                    (Op::Store(..), _) => current = Some(func.args(inst)[0]),
                    (_, Some(value)) => func.replace(inst, value),
                    (_, None) => early_loads.push((block, inst)),
                }
            }
            current.into_iter().for_each(|value| ssa.define(block, value));
        }
        for (block, load) in early_loads {
            let value = ssa.value_at_start(func, cfg, block, &mut |_, _| None);
            func.replace(load, value);
        }
    }

    fn remove_remains(&self, func: &mut Function, block: Block) {
        let object = self.object.value;
        let end = func.terminator(block);
        if func.args(end).first() == Some(&object) {
            func.keep_edge(block, usize::from(func[end].op == Op::Branch(Cond::Eq)));
        }
        let mut insts = std::mem::take(&mut func[block].insts);
        insts.retain(|&inst| !func.args(inst).contains(&object));
        if let Some(position) = insts.iter().position(|&inst| inst == object) {
            match func[object].op {
                // The initialiser must still run here.
                Op::New(class) => func[object].op = Op::Class(class, Need::Initialize),
                _ => _ = insts.remove(position),
            }
            if !func[object].op.can_throw() {
                func[object].site.handlers = None.into();
            }
        }
        func[block].insts = insts;
    }
}

//! Moves what does not change out of loops.

use cranelift_entity::EntityRef;

use super::make_preheaders;
use crate::analysis::{Facts, Flow, Location, Loop, Writes};
use crate::{Block, Function, Op, Region, Trap, Type, Value, World};

pub(crate) fn hoist(func: &mut Function, flow: &mut Flow, facts: &mut Facts, world: &dyn World) {
    if flow.loops.data.keys().all(|lp| flow.loops.makes_calls(func, lp)) {
        return;
    }
    make_preheaders(func, flow);
    let flow = &*flow;
    let mut hoister =
        Hoister { flow, world, homes: vec![None; func.insts.len()], tested: Vec::new() };
    hoister.survey(func);
    facts.start(func);
    for &block in &flow.cfg.preorder {
        facts.enter(func, flow, block);
        func[block].insts.iter().for_each(|&inst| facts.learn(func, inst));
        let entered = func[block].edges.first().and_then(|edge| flow.loops.headed_by(edge.block));
        if let Some(lp) =
            entered.filter(|&lp| flow.loops.preheader(func, &flow.cfg, lp) == Some(block))
            && !flow.loops.makes_calls(func, lp)
        {
            hoister.hoist_from(func, facts, lp, block);
        }
    }
}

/// The null check, length and bounds check of one array access.
pub(super) struct ArrayChecks {
    array: Value,
    length: Value,
    bounds: Value,
}

impl ArrayChecks {
    /// Recognises them at the start of `insts`.
    pub fn at(func: &Function, insts: &[Value]) -> Option<Self> {
        let &[null, length, bounds, ..] = insts else { return None };
        let [array] = func.matches(null, Op::Check(Trap::Null))?;
        let [_, limit] = func.matches(bounds, Op::Check(Trap::Bounds))?;
        let is_length =
            matches!(func[length].op, Op::Load(Region::Fixed, _, art_abi::layout::array::LENGTH));
        (limit == length
            && is_length
            && func.args(length) == [array]
            && func[null].site == func[bounds].site)
            .then_some(Self { array, length, bounds })
    }

    /// Makes them one check, against a length that can be loaded early. The null check must go.
    pub fn merge(&self, func: &mut Function) {
        func[self.length].op = Op::LengthOrZero;
        let index = func.args(self.bounds)[0];
        func.redefine(self.bounds, Op::Check(Trap::Element), &[index, self.length, self.array]);
    }
}

struct Hoister<'a> {
    flow: &'a Flow,
    world: &'a dyn World,
    /// The block of each value that has one.
    homes: Vec<Option<Block>>,
    /// The objects that may owe their type to a test: the object, and the block of a cast.
    tested: Vec<(Value, Option<Block>)>,
}

impl Hoister<'_> {
    fn survey(&mut self, func: &Function) {
        for &block in &self.flow.cfg.order {
            for &value in func[block].params.iter().chain(&func[block].insts) {
                self.homes[value.index()] = Some(block);
                match func[value].op {
                    Op::CheckCast(_) => self.tested.push((func.args(value)[0], Some(block))),
                    Op::CheckStore => self.tested.push((func.args(value)[1], Some(block))),
                    Op::InstanceOf(_)
                    | Op::Load(Region::Meta, _, art_abi::layout::object::CLASS) => {
                        self.tested.push((func.args(value)[0], None));
                    }
                    Op::Call(target) if target.linkage().is_light() => {
                        self.tested.extend(func.args(value).iter().map(|&arg| (arg, None)));
                    }
                    _ => {}
                }
            }
        }
        self.tested.sort_unstable();
    }

    fn is_invariant(&self, lp: Loop, value: Value) -> bool {
        let home = self.homes.get(value.index()).copied().flatten();
        !home.is_some_and(|block| self.flow.loops.contains(lp, block))
    }

    /// Whether `object` has, before the loop, every type that the loop uses it at.
    fn keeps_type(&self, lp: Loop, object: Value) -> bool {
        let first = self.tested.partition_point(|&(tested, _)| tested < object);
        let mut tests = self.tested[first..].iter().take_while(|&&(tested, _)| tested == object);
        tests.all(|(_, cast)| cast.is_some_and(|block| !self.flow.loops.contains(lp, block)))
    }

    fn hoist_from(&mut self, func: &mut Function, facts: &mut Facts, lp: Loop, preheader: Block) {
        let blocks = self.flow.loops.blocks(lp);
        let writes = Writes::of(func, blocks);
        for &block in blocks {
            if func[block].cold {
                continue;
            }
            let mut insts = std::mem::take(&mut func[block].insts);
            // Up to its first effect, the header runs as surely as the preheader does.
            let mut certain = block == blocks[0];
            let mut kept = 0;
            for position in 0..insts.len() {
                let inst = insts[position];
                let op = func[inst].op;
                if let Some(checks) = ArrayChecks::at(func, &insts[position..]).filter(|_| !certain)
                    && self.is_invariant(lp, checks.array)
                    && self.keeps_type(lp, checks.array)
                {
                    checks.merge(func);
                    continue;
                }
                let moves = func.args(inst).iter().all(|&arg| self.is_invariant(lp, arg))
                    && (self.may_speculate(func, facts, lp, &writes, inst)
                        || certain && op.is_idempotent() && func[inst].site.handlers.is_none());
                if moves {
                    func.insert_last(preheader, inst);
                    self.homes[inst.index()] = Some(preheader);
                    facts.learn(func, inst);
                } else {
                    certain &= op.is_removable();
                    insts[kept] = inst;
                    kept += 1;
                }
            }
            insts.truncate(kept);
            func[block].insts = insts;
        }
    }

    /// Whether `inst` gives the same result before the loop, and does no harm there.
    fn may_speculate(
        &self,
        func: &Function,
        facts: &Facts,
        lp: Loop,
        writes: &Writes,
        inst: Value,
    ) -> bool {
        match func[inst].op {
            Op::Div | Op::Rem if !func[inst].ty.is_float() => {
                func.as_constant(func.args(inst)[1]).is_some_and(|divisor| divisor != 0)
            }
            // Nothing is gained by keeping a comparison's three-way result.
            Op::Compare(_) => false,
            Op::LengthOrZero => self.keeps_type(lp, func.args(inst)[0]),
            Op::Class(crate::ClassRef::Resolved(class), crate::Need::Resolve) => {
                func.header.method.is_some_and(|method| self.world.method(method).class == class)
                    && func[inst].site.handlers.is_none()
            }
            Op::Load(..) => {
                let Some(location @ Location { base, region, .. }) = Location::of(func, inst)
                else {
                    return false;
                };
                let typed = match region {
                    Region::Field(class) if facts.is_a(func, self.world, base, class) => true,
                    Region::Meta => true,
                    _ => self.keeps_type(lp, base),
                };
                let present = facts.is_non_null(func, base) || is_runtime_object(func, base);
                let within = location.index.is_none_or(|index| facts.is_within(func, index, base));
                let unchanged =
                    region.is_constant() || region.is_heap() && !writes.may_change(&location);
                typed && present && within && unchanged
            }
            op => {
                op.is_arithmetic()
                    && (op != Op::Bitcast || func[func.args(inst)[0]].ty != Type::Ref)
            }
        }
    }
}

/// Whether `value` is the method's own `Method*`, its class, or the class of an object.
fn is_runtime_object(func: &Function, value: Value) -> bool {
    match func[value].op {
        Op::Argument(0) | Op::Load(Region::Meta, _, art_abi::layout::object::CLASS) => true,
        Op::Load(Region::Meta, ..) => func[func.args(value)[0]].op == Op::Argument(0),
        _ => false,
    }
}

//! Chooses what each slot must hold at each safepoint.
//!
//! A frame state fixes the slots of its registers. Any other live reference may take any other
//! slot. To choose well, the function is walked backwards with a *demand* for each slot: what the
//! next safepoint wants there. A root goes where it is wanted next, or else where nothing is.
//! Demands only guide: any choice is correct, since the next step stores whatever is missing.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::safepoints::{Collection, Liveness, Values};
use crate::analysis::Flow;
use crate::{Block, Function, Op, Slot, Type, Value};

/// What a slot must hold at a safepoint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    /// This value. A long or a double takes the next slot too.
    Value(Value),
    /// Null, or else the true value of a dead register.
    NullOr(Option<Value>),
}

/// What the safepoints ahead want of a slot.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Demand {
    /// The value that is worth storing now.
    pub value: Option<Value>,
    /// A dead reference that is worth keeping, since it will spare a store of null.
    pub dead_value: Option<Value>,
    /// Whether null would be of use.
    pub null: bool,
}

impl Demand {
    fn of(need: Need) -> Self {
        match need {
            Need::Value(value) => Self { value: Some(value), ..Self::default() },
            Need::NullOr(dead_value) => Self { value: None, dead_value, null: true },
        }
    }

    /// The value whose presence in the slot would help, if any.
    pub fn welcome(self) -> Option<Value> {
        self.value.or(self.dead_value)
    }
}

pub(super) type Needs = SmallVec<(u16, Need), 8>;

#[derive(Default)]
pub(super) struct Plan {
    /// How many registers the bytecode must gain.
    pub extra_registers: u16,
    pub needs: FxHashMap<Value, Needs>,
    /// The demands at the start of each block, by slot.
    pub on_entry: SecondaryMap<Block, Vec<Demand>>,
    /// The slots that a value should go to as soon as it is defined.
    pub early: FxHashMap<Value, SmallVec<u16, 1>>,
    /// For each safepoint, the slots whose contents are welcome later, and those contents.
    pub welcome: FxHashMap<Value, SmallVec<(u16, Value), 4>>,
}

struct Planner<'a> {
    func: &'a Function,
    flow: &'a Flow,
    state_of: &'a FxHashMap<Value, Value>,
    roots: FxHashMap<Value, Values>,
    homes: Vec<Block>,
    /// The operands of `monitor-enter`, which a thread dump reads, each with an object that it locks.
    monitors: SmallVec<(u16, Value), 2>,
    /// The number of slots, the extra ones included.
    slots: u16,
    plan: Plan,
}

impl Plan {
    pub fn new(func: &Function, flow: &Flow, state_of: &FxHashMap<Value, Value>) -> Self {
        let liveness = Liveness::new(func, flow, state_of);
        let insts = flow.cfg.order.iter().flat_map(|&block| &func[block].insts);
        let monitors = insts.filter_map(|&inst| match func[inst].op {
            Op::StoreSlot(Slot::Monitor(register)) => Some((register, func.args(inst)[0])),
            _ => None,
        });
        let mut planner = Planner {
            func,
            flow,
            state_of,
            roots: liveness.roots(),
            homes: liveness.homes,
            monitors: monitors.collect(),
            slots: func.header.registers,
            plan: Self::default(),
        };
        planner.plan.extra_registers = planner.extra_registers();
        planner.slots = (planner.slots.checked_add(planner.plan.extra_registers))
            .expect("the frontend has bounded the registers");
        // A second round carries the demands of each loop's header round its back edges.
        for _ in 0..1 + usize::from(flow.cfg.has_cycle) {
            planner.plan.early.clear();
            flow.cfg.order.iter().rev().for_each(|&block| planner.walk_back(block));
        }
        planner.plan
    }
}

impl Planner<'_> {
    /// The registers of a call's frame state, with their values.
    fn live_registers(&self, inst: Value) -> impl Iterator<Item = (u16, Value)> + Clone {
        let state = self.state_of.get(&inst).map(|&state| (self.func.frame_state(state), state));
        state.into_iter().flat_map(|(data, state)| {
            data.live.iter().copied().zip(self.func.args(state).iter().copied())
        })
    }

    /// The roots of a safepoint that its frame state does not place.
    fn other_roots(&self, inst: Value) -> impl Iterator<Item = Value> {
        let placed: Values = self.live_registers(inst).map(|(_, value)| value).collect();
        self.roots[&inst].iter().copied().filter(move |root| !placed.contains(root))
    }

    /// The home of the receiver. The runtime takes it as a root at every throw, so it never changes.
    fn receiver_slot(&self) -> Option<u16> {
        self.func.header.has_receiver.then(|| self.slots - self.func.header.ins)
    }

    /// Widening gives the arguments new registers above all the old ones, which then are ordinary
    /// locals. That is needed if the roots do not fit, or if the arguments' homes will not do.
    fn extra_registers(&self) -> u16 {
        let (func, header) = (self.func, &self.func.header);
        let locals = header.registers - header.ins;
        let is_misplaced = |(register, value): (u16, Value)| {
            let straddles = func[value].ty.words() == 2 && register + 1 == locals;
            straddles || Some(register) == self.receiver_slot() && !func.is_receiver(value)
        };
        let mut must_widen = self.monitors.iter().copied().any(is_misplaced);
        let mut most = 0;
        for &inst in self.roots.keys() {
            let registers = self.live_registers(inst);
            must_widen |= registers.clone().any(is_misplaced);
            let own = registers.filter(|&(register, _)| Some(register) != self.receiver_slot());
            let words: u32 = own.map(|(_, value)| func[value].ty.words()).sum();
            most = most.max(words as usize + self.other_roots(inst).count());
        }
        let missing = (most + usize::from(header.has_receiver)).saturating_sub(self.slots.into());
        if !must_widen && missing == 0 {
            return 0;
        }
        // The receiver then takes its old register as well as its home.
        u16::try_from(missing + 1).unwrap_or(u16::MAX).max(header.ins)
    }

    fn walk_back(&mut self, block: Block) {
        let func = self.func;
        let mut demands = self.demands_on_exit(block);
        for &inst in func[block].insts.iter().rev() {
            if func[inst].ty != Type::Void {
                for (slot, demand) in (0..).zip(&mut demands) {
                    if demand.value.take_if(|value| *value == inst).is_some() {
                        self.plan.early.entry(inst).or_default().push(slot);
                    }
                    demand.dead_value.take_if(|value| *value == inst);
                }
            }
            if !self.roots.contains_key(&inst) {
                continue;
            }
            let needs = self.needs(inst, &demands);
            let welcome = (0..).zip(&demands).filter_map(|(slot, it)| Some((slot, it.welcome()?)));
            let references = welcome.filter(|&(_, value)| func[value].ty == Type::Ref);
            self.plan.welcome.insert(inst, references.collect());
            for &(slot, need) in &needs {
                demands[usize::from(slot)] = Demand::of(need);
                if matches!(need, Need::Value(value) if func[value].ty.words() == 2) {
                    demands[usize::from(slot) + 1] = Demand::default();
                }
            }
            self.plan.needs.insert(inst, needs);
        }
        self.plan.on_entry[block] = demands;
    }

    /// Joins the demands of the successors. Hot code stores nothing early for the sake of colder.
    fn demands_on_exit(&self, block: Block) -> Vec<Demand> {
        let (func, loops) = (self.func, &self.flow.loops);
        let is_hot = self.flow.frequency(func, block).is_hot();
        let mut demands = vec![Demand::default(); self.slots.into()];
        let leaves = |target| loops.innermost(block).is_some_and(|lp| !loops.contains(lp, target));
        let mut edges = SmallVec::<_, 2>::from(&func[block].edges[..]);
        edges.sort_by_key(|edge| (func[edge.block].cold, leaves(edge.block)));
        for edge in edges {
            let is_colder = is_hot && func[edge.block].cold;
            for (demand, next) in demands.iter_mut().zip(&self.plan.on_entry[edge.block]) {
                let before = |value: Option<Value>| value.map(|it| func.value_on_edge(edge, it));
                let stored_each_trip =
                    |value: &Value| leaves(edge.block) && !leaves(self.homes[value.index()]);
                let value = before(next.value).filter(|it| !is_colder && !stored_each_trip(it));
                demand.value = demand.value.or(value);
                demand.dead_value = demand.dead_value.or(before(next.welcome()));
                demand.null |= next.null && !is_colder;
            }
        }
        demands
    }

    fn needs(&self, inst: Value, demands: &[Demand]) -> Needs {
        let func = self.func;
        let mut needs = Needs::new();
        let mut taken =
            SmallVec::<bool, 32>::from_iter(std::iter::repeat_n(false, self.slots.into()));
        if let Some(slot) = self.receiver_slot() {
            taken[usize::from(slot)] = true;
        }
        for (slot, value) in self.live_registers(inst) {
            if Some(slot) != self.receiver_slot() {
                needs.push((slot, Need::Value(value)));
                taken[usize::from(slot)..][..func[value].ty.words() as usize].fill(true);
            }
        }
        let dead = self.dead_references(inst);
        let mut homeless = Values::new();
        for root in self.other_roots(inst) {
            let own = dead.iter().filter(|&&(_, value)| value == Some(root)).map(|&(slot, _)| slot);
            let wanted =
                (0..self.slots).filter(|&it| demands[usize::from(it)].welcome() == Some(root));
            match own.chain(wanted).find(|&slot| !taken[usize::from(slot)]) {
                Some(slot) => {
                    needs.push((slot, Need::Value(root)));
                    taken[usize::from(slot)] = true;
                }
                None => homeless.push(root),
            }
        }
        for root in homeless {
            let free = (0..self.slots).rev().filter(|&slot| !taken[usize::from(slot)]);
            let slot = free.min_by_key(|&slot| self.cost_of_taking(slot, root, demands));
            let slot = slot.expect("there are enough registers");
            needs.push((slot, Need::Value(root)));
            taken[usize::from(slot)] = true;
        }
        for (slot, value) in dead {
            if !std::mem::replace(&mut taken[usize::from(slot)], true) {
                needs.push((slot, Need::NullOr(value)));
            }
        }
        needs
    }

    /// Ranks a slot for `root` by the stores that using it would cause.
    fn cost_of_taking(&self, slot: u16, root: Value, demands: &[Demand]) -> u8 {
        let (func, demand) = (self.func, demands[usize::from(slot)]);
        let below = usize::from(slot).checked_sub(1).and_then(|slot| demands[slot].value);
        let first_home = self.slots - func.header.ins;
        if func.argument_word(root).is_some_and(|word| first_home + word - 1 == slot) {
            return if demand.value.is_none() { 0 } else { 5 };
        }
        if demand.value.is_some() || below.is_some_and(|value| func[value].ty.words() == 2) {
            5
        } else if slot >= first_home {
            4
        } else {
            1 + u8::from(demand.null) + u8::from(demand.dead_value.is_some())
        }
    }

    /// The slots that the runtime may take as roots at a safepoint, and their true values.
    fn dead_references(&self, inst: Value) -> SmallVec<(u16, Option<Value>), 8> {
        let func = self.func;
        let mut dead = SmallVec::new();
        if Collection::at(func[inst].op) == Collection::Possible
            || func[inst].site.handlers.is_some()
        {
            dead.extend(self.monitors.iter().map(|&(register, object)| (register, Some(object))));
        }
        let Some(&state) = self.state_of.get(&inst) else { return dead };
        let registers = func.frame_state(state).dead.iter();
        dead.extend(registers.map(|it| (it.register, it.value.map(|value| func.resolve(value)))));
        if self.plan.extra_registers > 0 {
            let first_home = self.slots - func.header.ins;
            let homes = func.reference_arguments();
            dead.extend(
                homes.map(|(word, value)| (first_home + word - 1, Some(func.resolve(value)))),
            );
        }
        dead
    }
}

//! Places the stack check and the poll that recursion needs.
//!
//! A call that could lead back to the function must come after a check of the stack. Where two lie
//! on one way to a return, the recursion may branch out, and so must poll too. With just one, the
//! stack's depth bounds its time. Going round a loop polls anyway, and so does entering the handler
//! that ends a throw.
//!
//! Both usually belong to the prologue. But many methods make such calls only to throw, or in the
//! fallback of an inlined body. There the work is done *late*: before each call that no other
//! dominates. The same goes for a hot method that can return without a call, if no way through it
//! then has two checks.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use crate::pipeline::Context;
use crate::{Block, Function, MethodId, Op, Pass, Target, Thunk, Type, Value};

/// The most places for a late check, and for a late poll. More would be larger than a prologue's.
const MAX_CHECKS: usize = 3;
const MAX_POLLS: usize = 2;

/// A lowered call.
pub(super) struct CallSite {
    pub call: Value,
    /// The block that it is in, and the one that this was a part of before lowering.
    pub block: Block,
    pub origin: Block,
    /// The method that it surely reaches.
    pub target: Option<MethodId>,
    pub may_enter_stock_code: bool,
}

/// What holds at the end of a block, as it was before lowering.
#[derive(Clone, Copy, Default)]
struct State {
    /// Whether a return can follow without a trip round a loop.
    may_return: bool,
    unpolled: Unpolled,
    /// Whether it, or a block that dominates it, has one of [`Needs::checks`]; or of the polls.
    is_checked: bool,
    is_polled: bool,
    /// The fewest and the most of those checks on a way here, leaving out the cold ones.
    checks: [u8; 2],
}

/// The most calls on one path that may recurse without a poll.
#[derive(Clone, Copy, Default)]
struct Unpolled {
    all: u32,
    /// Without the cold ones.
    usual: u32,
}

impl Unpolled {
    fn max(self, other: Self) -> Self {
        Self { all: self.all.max(other.all), usual: self.usual.max(other.usual) }
    }
}

/// What the function's calls ask for.
#[derive(Default)]
struct Needs<'a> {
    /// The calls that may recurse, and that no other such dominates; and whether a return follows.
    checks: SmallVec<(&'a CallSite, bool), 4>,
    /// Likewise among the cold calls that do not poll, and that a return follows.
    polls: SmallVec<&'a CallSite, 4>,
    /// On the ways to a return.
    unpolled: Unpolled,
    /// The fewest and the most checks on a usual way to a return.
    checks_on_a_way: [u8; 2],
}

/// `calls` are in the order of the flow, which is still that of before lowering, as are `returns`.
pub(super) fn protect(
    func: &mut Function,
    cx: &Context<'_>,
    calls: &[CallSite],
    returns: &[Block],
) {
    if calls.is_empty() {
        return;
    }
    let needs = Needs::find(func, cx, calls, returns);
    let polls = needs.unpolled.all > 1 || !cx.passes.has(Pass::Polls);
    // A debuggable call must follow its frame state directly.
    let may_be_late =
        cx.passes.has(Pass::LateChecks) && cx.passes.has(Pass::Polls) && !func.header.debuggable;

    // A check by a fault is cheaper than any other.
    let checks_late = may_be_late
        && !cx.machine.handles_faults
        && needs.checks.len() <= MAX_CHECKS
        && (needs.checks.iter().all(|(site, _)| func[site.origin].cold)
            || needs.are_avoidable(func, cx));
    if calls.iter().any(|site| site.may_enter_stock_code) {
        func.header.stack_margin = cx.machine.stack_margin;
    }
    if checks_late || needs.checks.is_empty() {
        for (site, may_return) in needs.checks {
            let thunk = Thunk::CheckStack(polls && may_return);
            insert_before(func, site, Op::Call(Target::Thunk(thunk)));
        }
        return;
    }
    func.header.checks_stack = true;
    let polls_late = may_be_late
        && func.header.hot
        && needs.unpolled.usual <= 1
        && needs.polls.len() <= MAX_POLLS;
    if polls && polls_late {
        needs.polls.iter().for_each(|site| insert_before(func, site, Op::Poll));
    } else {
        func.header.polls_on_entry |= polls;
    }
}

impl<'a> Needs<'a> {
    fn find(func: &Function, cx: &Context<'_>, calls: &'a [CallSite], returns: &[Block]) -> Self {
        let (cfg, mut states) = (&cx.flow.cfg, SmallVec::<State, 16>::new());
        states.resize(func.blocks.len(), State::default());
        returns.iter().for_each(|block| states[block.index()].may_return = true);
        for &block in cfg.order.iter().rev() {
            for &(pred, _) in cfg.preds(block).iter().filter(|it| !cfg.retreats(it.0, block)) {
                states[pred.index()].may_return |= states[block.index()].may_return;
            }
        }

        let (mut this, mut calls) = (Self::default(), calls.iter().peekable());
        for &block in &cfg.order {
            let before = cfg.preds(block).iter().map(|(pred, _)| states[pred.index()].unpolled);
            let mut state = State {
                may_return: states[block.index()].may_return,
                unpolled: before.fold(Unpolled::default(), Unpolled::max),
                checks: extremes(
                    func,
                    &states,
                    cfg.preds(block).iter().map(|it| it.0).filter(|&it| !cfg.retreats(it, block)),
                ),
                ..states[cfg.dominator(block).index()]
            };
            while let Some(site) = calls.next_if(|site| site.origin == block) {
                this.add(cx, site, func[block].cold, &mut state);
            }
            states[block.index()] = state;
        }
        let at_returns = returns.iter().map(|block| states[block.index()].unpolled);
        let checks_on_a_way = extremes(func, &states, returns.iter().copied());
        Self {
            unpolled: at_returns.fold(Unpolled::default(), Unpolled::max),
            checks_on_a_way,
            ..this
        }
    }

    /// Whether late checks would spare a hot method's early exit, and cost no other way anything.
    fn are_avoidable(&self, func: &Function, cx: &Context<'_>) -> bool {
        let is_in_loop = |site: &CallSite| cx.flow.loops.innermost(site.origin).is_some();
        func.header.hot
            && self.checks_on_a_way == [0, 1]
            && self.checks.iter().all(|(site, _)| func[site.origin].cold || !is_in_loop(site))
    }

    fn add(&mut self, cx: &Context<'_>, site: &'a CallSite, is_cold: bool, state: &mut State) {
        let known = site.target.filter(|_| cx.passes.has(Pass::Polls));
        let callee = known.map(|it| cx.world.method(it)).filter(|callee| callee.size > 0);
        if callee.is_some_and(|callee| !callee.calls) {
            return;
        }
        if !std::mem::replace(&mut state.is_checked, true) {
            self.checks.push((site, state.may_return));
            state.checks = state.checks.map(|count| count.saturating_add(u8::from(!is_cold)));
        }
        if callee.is_some_and(|callee| callee.stock_code) {
            return;
        }
        state.unpolled.all += 1;
        state.unpolled.usual += u32::from(!is_cold);
        if is_cold && state.may_return && !std::mem::replace(&mut state.is_polled, true) {
            self.polls.push(site);
        }
    }
}

/// The fewest and the most checks at the ends of those of `blocks` that are not cold.
fn extremes(func: &Function, states: &[State], blocks: impl Iterator<Item = Block>) -> [u8; 2] {
    let counts =
        blocks.filter(|&block| !func[block].cold).map(|block| states[block.index()].checks);
    counts.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or_default()
}

fn insert_before(func: &mut Function, site: &CallSite, op: Op) {
    let mut origin = func[site.call].site;
    origin.handlers = origin.handlers.expand().filter(|_| op.can_throw()).into();
    let inst = func.create(op, Type::Void, &[], origin);
    let insts = &mut func[site.block].insts;
    let position = insts.iter().position(|&it| it == site.call).expect("it is in its block");
    insts.insert(position, inst);
}

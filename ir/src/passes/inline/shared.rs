//! Shared bodies: one inlined copy of a library method, for all the calls that stay calls.
//!
//! Most calls are not worth a copy of their own. But a call of a boot method goes through a thunk
//! anyway, and so that thunk can hold the copy. It saves the stock compiler's code, with its frames
//! and its calls within, and any search of an interface table. Where an inlined body would bail, the
//! thunk jumps on to make the real call.
//!
//! ```text
//! List.get:   if (list == null || list.class != ArrayList || index >= list.size) goto real;
//!             return list.array[index];
//! ```

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::policy::{Case, Guard};
use super::splice::{Outcome, Splice};
use super::walk::Inliner;
use crate::analysis::{Callee, ClassFacts, Frequency};
use crate::builder::Rewrite;
use crate::lower::REGISTER_WORDS;
use crate::{
    Builder, CallCheck, ClassId, Cond, Function, Guess, Header, InvokeKind, Linkage, MethodId,
    Need, Op, Pass, Region, Routine, Target, Thunk, Type, Value,
};

/// From how many call sites on a method gets a shared body although none of them is hot.
const MANY_SITES: u32 = 4;

/// The bodies that one thread has decided on.
#[derive(Default)]
pub(crate) struct SharedBodies {
    /// By the method that a call names or surely reaches, and whether it dispatches.
    known: FxHashMap<(MethodId, bool), Option<Thunk>>,
    /// Those that have yet to be compiled.
    pub pending: Vec<(Thunk, Function)>,
    /// The calls of the current function that go to one, in the order of their values.
    calls: Vec<(Value, Thunk)>,
}

impl SharedBodies {
    /// The thunk that a call of the current function should go to, if any.
    pub fn thunk_for(&self, call: Value) -> Option<Thunk> {
        let position = self.calls.binary_search_by_key(&call, |it| it.0).ok()?;
        Some(self.calls[position].1)
    }
}

/// Finds the calls that have a shared body, and prepares those that are new.
pub(crate) fn share_bodies(func: &Function, cx: &mut crate::pipeline::Context<'_>) {
    let Some(mut shared) = cx.scratch.shared.take() else { return };
    shared.calls.clear();
    if cx.passes.has(Pass::SharedBodies) && !func.header.for_size {
        let flow = std::mem::take(cx.flow);
        let classes = ClassFacts::new(func, cx.world, &flow.cfg);
        let mut inliner = Inliner::new(func, cx, super::template::LEVELS);
        for &block in flow.cfg.order.iter().filter(|&&block| !func[block].cold) {
            for &call in &func[block].insts {
                let thunk = inliner.shared_body(
                    &mut shared,
                    func,
                    &classes,
                    call,
                    flow.frequency(func, block),
                );
                shared.calls.extend(thunk.map(|thunk| (call, thunk)));
            }
        }
        drop(classes);
        *cx.flow = flow;
        shared.calls.sort_unstable_by_key(|it| it.0);
    }
    cx.scratch.shared = Some(shared);
}

impl Inliner<'_> {
    fn shared_body(
        &mut self,
        shared: &mut SharedBodies,
        func: &Function,
        classes: &ClassFacts<'_>,
        call: Value,
        frequency: Frequency,
    ) -> Option<Thunk> {
        let Op::Invoke(_, index, named) = func[call].op else { return None };
        self.world.method(named).address?;
        if !frequency.is_hot() && self.world.call_count(index) < MANY_SITES {
            return None;
        }
        let callee = Callee::of(func, self.world, call).filter(|&it| classes.trusts_callee(it));
        let key = callee.map_or((named, true), |it| (it.method, false));
        *shared.known.entry(key).or_insert_with(|| {
            let (thunk, body) = self.make_body(func, call, key)?;
            shared.pending.push((thunk, body));
            Some(thunk)
        })
    }

    fn make_body(
        &mut self,
        func: &Function,
        call: Value,
        (named, dispatches): (MethodId, bool),
    ) -> Option<(Thunk, Function)> {
        let (world, info) = (self.world, self.world.method(named));
        let Op::Invoke(kind, ..) = func[call].op else { return None };
        let (address, owner) = (info.address?, world.class(info.class));
        let types: SmallVec<Type, 8> = func.args(call).iter().map(|&arg| func[arg].ty).collect();
        let words = (1 + types.iter().map(|ty| ty.words()).sum::<u32>()).min(REGISTER_WORDS) as u8;
        let is_of_interface = owner.shape == crate::Shape::Interface;
        let real = match kind {
            InvokeKind::Static if owner.initialized => Thunk::Boot(address, CallCheck::None),
            InvokeKind::Static => return None,
            _ if !dispatches => Thunk::Boot(address, CallCheck::Receiver),
            InvokeKind::Interface if is_of_interface => {
                Thunk::BootInterface(address, owner.usual_position, words)
            }
            InvokeKind::Virtual if !is_of_interface => Thunk::Virtual(info.vtable_index),
            _ => return None,
        };
        let (target, guard) =
            if dispatches { self.likely_in_image(named)? } else { (named, Guard::None) };
        let has_routine =
            world.boot_name(target).is_some_and(Routine::stands_in_for) && !dispatches;
        let size = world.method(target).size;
        if has_routine
            || !world.method(target).other_file
            || !(1..=super::policy::MAX_SIZE).contains(&size)
        {
            return None;
        }
        let template = self.template(target).ok()?;
        // What a body looks like may depend on the file, and one table names the thunks of several.
        let thunk = Thunk::Body(address, dispatches, template.body.insts.len() as u8);

        let mut body = Function::default();
        body.reset(Header { thunk: Some(Linkage::Dispatch), hot: true, ..Header::default() });
        let b = &mut Builder::new(&mut body);
        let mut next_word = 1;
        let args: SmallVec<Value, 8> = types
            .iter()
            .map(|&ty| {
                next_word += ty.words() as u16;
                b.argument(next_word - ty.words() as u16, ty)
            })
            .collect();
        let invoke = b.func.create(func[call].op, func[call].ty, &args, b.site);
        let mut splice = Splice::new(b, invoke, true);
        if kind != InvokeKind::Static {
            let bail = splice.fallback(Outcome::MayReturn);
            splice.b.exit_if_zero(Cond::Eq, args[0], bail);
            if template.may_register_finalizer {
                bail_if_finalizable(splice.b, args[0], bail);
            }
        }
        splice.copy_cases(&[Case { guard, template }], &mut self.scratch.cloner);
        let result = match splice.finish(false) {
            Rewrite::Replace(result) => Some(result),
            _ => None,
        };
        b.end(Op::Return, result.as_slice(), &[]);
        leave_for(&mut body, real, words);
        Some((thunk, body))
    }

    /// The method that a call probably reaches, if the boot image has the class to test for.
    fn likely_in_image(&self, named: MethodId) -> Option<(MethodId, Guard)> {
        let is_in_image = |&class: &ClassId| self.world.class(class).address.is_some();
        let Guess::Classes(class, None) = self.world.guess(named)? else { return None };
        let class = Some(class).filter(is_in_image)?;
        Some((
            self.world.dispatch(named, class)?,
            Guard::Receiver { class, need: Need::IfResolved },
        ))
    }
}

fn bail_if_finalizable(b: &mut Builder<'_>, object: Value, bail: crate::Block) {
    use art_abi::layout::class;
    const { assert!(class::ACC_FINALIZABLE == i32::MIN) };
    let class = b.ins(Op::ClassOf, Type::Ref, &[object]);
    let flags = b.load(Region::Meta, Type::I32, class, class::ACCESS_FLAGS);
    b.exit_if_zero(Cond::Lt, flags, bail);
}

/// Makes each bail a jump to the thunk for the real call. No finalizer is left to register.
fn leave_for(body: &mut Function, real: Thunk, words: u8) {
    let args: SmallVec<Value, 3> =
        (1..words.into()).map(|word| body.float(Op::Argument(word), Type::I32)).collect();
    for inst in body.insts.keys() {
        if let Op::Bail(_) = body[inst].op {
            body.redefine(inst, Op::TailCall(Target::Thunk(real)), &args);
        }
    }
    let Function { blocks, insts, .. } = body;
    blocks.values_mut().for_each(|block| block.insts.retain(|&it| insts[it].op != Op::InitObject));
}

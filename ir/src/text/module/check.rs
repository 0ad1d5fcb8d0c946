//! Checks functions against the declarations, so that no text can make a pass fail.

use rustc_hash::FxHashMap;

use super::{BootName, Module, ModuleError, instructions, undefined};
use crate::analysis::Cfg;
use crate::text::{Entity, Token};
use crate::{Block, ClassInfo, ClassRef, Function, InvokeKind, MethodId, Op, Type, Value};

impl Module {
    /// Checks the function that starts at `line`.
    pub(super) fn check(&self, line: usize, func: &Function) -> Result<(), ModuleError> {
        instructions(func).try_for_each(|inst| self.check_names(line, func, inst))?;
        match undescribed_call(func) {
            Some(pc) => Err(ModuleError::MissingFrameState { line, pc }),
            None => Ok(()),
        }
    }

    /// Checks that what an instruction names is declared, and that a call fits each of its targets.
    fn check_names(&self, line: usize, func: &Function, inst: Value) -> Result<(), ModuleError> {
        let mut missing = None;
        // A region's class only tells fields apart, and needs no declaration.
        if !matches!(func[inst].op, Op::Load(..) | Op::Store(..)) {
            func[inst].op.for_each_entity(&mut |entity| match entity {
                Entity::Class(class) if !self.classes.contains_key(&class) => missing = Some(class),
                _ => {}
            });
        }
        if let Some(class) = missing {
            return Err(undefined(line, class).into());
        }
        if let Some(class) = func[inst].op.class().and_then(ClassRef::known) {
            let ClassInfo { index, address, .. } = self.classes[&class].info;
            let can_find = match func[inst].op {
                Op::Refine(_) => true,
                Op::New(_) | Op::NewArray(..) => index.is_some(),
                _ => index.is_some() || address.is_some(),
            };
            if !can_find {
                return Err(ModuleError::NoIndex { line, class });
            }
        }
        match func[inst].op {
            Op::Invoke(kind, _, named) | Op::Retry(kind, _, named, _) => {
                let root = self.methods.get(&named).ok_or_else(|| undefined(line, named))?.root;
                let misfit = self.kin[&root].iter().find(|&id| !self.fits(func, inst, kind, id));
                misfit.map_or(Ok(()), |&method| Err(ModuleError::Mismatch { line, method }))
            }
            Op::FrameState(state) if !fits_frame(func, inst) => {
                Err(ModuleError::FrameState { line, state })
            }
            _ => Ok(()),
        }
    }

    fn fits(&self, func: &Function, call: Value, kind: InvokeKind, id: &MethodId) -> bool {
        let method = &self.methods[id];
        let types = func.args(call).iter().map(|&arg| func[arg].ty);
        let words: Vec<Type> = types
            .clone()
            .flat_map(|ty| [ty, Type::Void].into_iter().take(ty.words() as usize))
            .collect();
        let fits_name = |[_, _, shorty]: &BootName| {
            let explicit = types.skip(usize::from(kind != InvokeKind::Static));
            std::iter::once(func[call].ty).chain(explicit).eq(shorty.bytes().map(shorty_type))
        };
        let fits_body = |body: usize| {
            let header = self.functions[body].header;
            let passes = |&(word, ty): &(u16, Type)| words.get(usize::from(word) - 1) == Some(&ty);
            usize::from(header.ins) == words.len()
                && header.has_receiver == (kind != InvokeKind::Static)
                && method.result.is_none_or(|ty| ty == func[call].ty)
                && method.arguments.iter().all(passes)
        };
        method.name.as_ref().is_none_or(fits_name) && method.body.is_none_or(fits_body)
    }
}

/// The dex pc of a call in a debuggable function that no frame state at that pc dominates.
fn undescribed_call(func: &Function) -> Option<u32> {
    if !func.header.debuggable {
        return None;
    }
    let mut cfg = Cfg::default();
    cfg.compute(func);
    let mut states = FxHashMap::<u32, Vec<Block>>::default();
    for &block in &cfg.order {
        for &inst in &func[block].insts {
            let pc = func[inst].site.pc;
            let homes = states.entry(pc).or_default();
            match func[inst].op {
                Op::FrameState(_) => homes.push(block),
                Op::Invoke(..) | Op::Retry(..) | Op::InvokeUnresolved(..) | Op::InitObject
                    if !homes.iter().rev().any(|&home| cfg.dominates(home, block)) =>
                {
                    return Some(pc);
                }
                _ => {}
            }
        }
    }
    None
}

/// Whether a `frame_state` has an operand for each live register, and all are in the frame.
fn fits_frame(func: &Function, inst: Value) -> bool {
    let (state, args) = (func.frame_state(inst), func.args(inst));
    let live = state.live.iter().zip(args).map(|(&it, &arg)| u32::from(it) + func[arg].ty.words());
    let mut ends = live.chain(state.dead.iter().map(|dead| u32::from(dead.register) + 1));
    func.header.debuggable
        && state.live.len() == args.len()
        && ends.all(|end| end <= func.header.registers.into())
}

fn shorty_type(letter: u8) -> Type {
    match letter {
        b'V' => Type::Void,
        b'J' => Type::I64,
        b'F' => Type::F32,
        b'D' => Type::F64,
        b'L' => Type::Ref,
        _ => Type::I32,
    }
}

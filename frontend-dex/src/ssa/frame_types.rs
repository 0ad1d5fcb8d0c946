//! What the runtime reads from a frame when it hands the method to its interpreter.
//!
//! It does that only while the method is in a call. It runs its verifier again, and goes by each
//! register's type at the call: it fills in a constant that is the same on every path, leaves a
//! register alone if the paths disagree on its kind, and reads every other from the frame. It knows
//! nothing of liveness, so a reference that the method never uses again still becomes a root.
//!
//! This repeats the verifier's forward analysis with types just precise enough to tell those cases
//! apart, whichever classes resolve on the device, and adds liveness.

use crate::dex::{Category, CodeItem, Insn, Reg, ValueKind};
use crate::verify::{Analysis, Block, Fact};

/// The most registers times blocks and calls. Time and memory grow with that product.
const MAX_CELLS: usize = 1 << 22;

/// A method is past the limit on its registers times its blocks and calls.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("it is too large to be debuggable: registers times blocks and calls exceed {MAX_CELLS}")]
pub struct TooLarge;

/// Where a register got its reference. Two calls with the same origin see the same object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// From the caller.
    Argument,
    /// From the instruction at this position.
    Insn(u32),
    /// From any of several paths into this block.
    Merge(u32),
}

/// Which word of a number a register holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// An int or a float.
    Whole,
    /// The first word of a long or a double.
    Low,
    /// Its second word.
    High,
}

/// A register's type, as far as it decides what the runtime reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterType {
    /// Nothing that may be used.
    Undefined,
    /// The same bits on every path, which the runtime fills in.
    Constant(Part, i32),
    /// Any other number.
    Number(Part),
    /// A reference, which may be null.
    Reference(Origin),
}

impl RegisterType {
    const NULL: Self = Self::Constant(Part::Whole, 0);

    fn merge(self, other: Self, block: u32) -> Self {
        use RegisterType::*;
        match (self, other) {
            _ if self == other => self,
            (Reference(_), Reference(_)) => Reference(Origin::Merge(block)),
            (Reference(_), Self::NULL) | (Self::NULL, Reference(_)) => {
                Reference(Origin::Merge(block))
            }
            (Constant(a, _) | Number(a), Constant(b, _) | Number(b)) if a == b => Number(a),
            _ => Undefined,
        }
    }
}

/// One register at one call.
#[derive(Clone, Copy, Debug)]
pub struct Register {
    /// Its type before the call.
    pub ty: RegisterType,
    /// Whether the method may read it after the call, or in a handler of the call.
    pub is_live: bool,
}

/// The registers of a method at each of its calls.
pub struct FrameTypes {
    registers: usize,
    /// The pc of each call that can be reached, ascending.
    pcs: Vec<u32>,
    /// A row of registers for each of those.
    rows: Vec<Register>,
}

impl FrameTypes {
    /// Analyses a verified method. `shorty` is that of its prototype.
    pub fn new(
        analysis: &Analysis,
        code: &CodeItem<'_>,
        shorty: &[u8],
        is_static: bool,
    ) -> Result<Self, TooLarge> {
        let registers = usize::from(code.registers);
        let mut this = Self { registers, pcs: Vec::new(), rows: Vec::new() };
        let calls = analysis.insns().iter().filter(|insn| is_call(insn)).count();
        if calls == 0 {
            return Ok(this);
        }
        if registers * (analysis.blocks().len() + calls) > MAX_CELLS {
            return Err(TooLarge);
        }
        let types = types_on_entry(analysis, argument_types(code, shorty, is_static));
        let live = live_on_entry(analysis, registers);
        for (block, types) in analysis.blocks().iter().zip(types) {
            if block.is_reachable() {
                // To the runtime, a handler that only `monitor-exit` leads to is never reached.
                let types = types.unwrap_or_else(|| vec![RegisterType::Undefined; registers]);
                this.add_calls(analysis, block, types, &live);
            }
        }
        Ok(this)
    }

    /// Every register at the call at `pc`, if there is one.
    pub fn at(&self, pc: u32) -> Option<&[Register]> {
        let row = self.pcs.binary_search(&pc).ok()?;
        Some(&self.rows[row * self.registers..][..self.registers])
    }

    fn add_calls(
        &mut self,
        analysis: &Analysis,
        block: &Block,
        mut types: Vec<RegisterType>,
        live_in: &[Vec<bool>],
    ) {
        for position in block.insns() {
            if is_call(&analysis.insns()[position]) {
                self.pcs.push(analysis.pcs()[position]);
                self.rows.extend(types.iter().map(|&ty| Register { ty, is_live: false }));
            }
            apply(analysis, position, &mut types);
        }
        let mut end = self.rows.len();
        walk_back(analysis, block, live_in, |live| {
            end -= self.registers;
            self.rows[end..].iter_mut().zip(live).for_each(|(reg, &live)| reg.is_live = live);
        });
    }
}

fn is_call(insn: &Insn) -> bool {
    matches!(insn, Insn::Invoke { .. })
}

fn argument_types(code: &CodeItem<'_>, shorty: &[u8], is_static: bool) -> Vec<RegisterType> {
    use RegisterType::*;
    let mut types = vec![Undefined; usize::from(code.registers - code.ins)];
    if !is_static {
        types.push(Reference(Origin::Argument));
    }
    for letter in &shorty[1..] {
        match letter {
            b'L' => types.push(Reference(Origin::Argument)),
            b'J' | b'D' => types.extend([Number(Part::Low), Number(Part::High)]),
            _ => types.push(Number(Part::Whole)),
        }
    }
    types
}

/// The types on entry to each block that the runtime's verifier reaches.
fn types_on_entry(
    analysis: &Analysis,
    arguments: Vec<RegisterType>,
) -> Vec<Option<Vec<RegisterType>>> {
    let blocks = analysis.blocks();
    let mut entries = vec![None; blocks.len()];
    entries[0] = Some(arguments);
    let mut work = std::collections::BTreeSet::from([0]);
    while let Some(index) = work.pop_first() {
        let block = &blocks[index as usize];
        let mut types = entries[index as usize].clone().expect("an edge has reached it");
        let mut flow_to = |target: u32, types: &[RegisterType]| {
            let entry = &mut entries[target as usize];
            let mut changed = entry.is_none();
            for (old, &new) in entry.get_or_insert_with(|| types.to_vec()).iter_mut().zip(types) {
                let merged = old.merge(new, target);
                changed |= std::mem::replace(old, merged) != merged;
            }
            if changed {
                work.insert(target);
            }
        };
        for position in block.insns() {
            let insn = &analysis.insns()[position];
            // The runtime's verifier takes `monitor-exit` to succeed.
            if insn.can_throw() && !matches!(insn, Insn::MonitorExit { .. }) {
                analysis.catches(block).iter().for_each(|catch| flow_to(catch.block, &types));
            }
            apply(analysis, position, &mut types);
        }
        analysis.successors(block).iter().for_each(|&next| flow_to(next, &types));
    }
    entries
}

/// Gives the registers that an instruction writes their new types.
fn apply(analysis: &Analysis, position: usize, types: &mut [RegisterType]) {
    use RegisterType::*;
    let (insn, object) = (analysis.insns()[position], Reference(Origin::Insn(position as u32)));
    let Some((dst, is_wide)) = insn.written() else {
        // A cast turns a constant null into an ordinary reference.
        if let Insn::CheckCast { object: reg, .. } = insn
            && types[usize::from(reg)] == RegisterType::NULL
        {
            types[usize::from(reg)] = object;
        }
        return;
    };
    let dst = usize::from(dst);
    if is_wide {
        [types[dst], types[dst + 1]] = match insn {
            Insn::Move { src, .. } => [types[usize::from(src)], types[usize::from(src) + 1]],
            Insn::ConstWide { value, .. } => {
                [Constant(Part::Low, value as i32), Constant(Part::High, (value >> 32) as i32)]
            }
            _ => [Number(Part::Low), Number(Part::High)],
        };
        return;
    }
    types[dst] = match insn {
        Insn::Move { src, .. } => match types[usize::from(src)] {
            Reference(_) => object,
            other => other,
        },
        Insn::Const { value, .. } => Constant(Part::Whole, value),
        Insn::ArrayGet { .. } if analysis.facts()[position] == Fact::NullArray => {
            RegisterType::NULL
        }
        Insn::MoveResult { kind: Category::Object, .. }
        | Insn::ArrayGet { kind: ValueKind::Object, .. }
        | Insn::FieldGet { kind: ValueKind::Object, .. }
        | Insn::MoveException { .. }
        | Insn::ConstString { .. }
        | Insn::ConstClass { .. }
        | Insn::NewInstance { .. }
        | Insn::NewArray { .. } => object,
        _ => Number(Part::Whole),
    };
}

/// Which registers are live on entry to each block.
fn live_on_entry(analysis: &Analysis, registers: usize) -> Vec<Vec<bool>> {
    let blocks = analysis.blocks();
    let mut live_in = vec![vec![false; registers]; blocks.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (index, block) in blocks.iter().enumerate().rev() {
            if block.is_reachable() {
                let live = walk_back(analysis, block, &live_in, |_| {});
                changed |= live != live_in[index];
                live_in[index] = live;
            }
        }
    }
    live_in
}

/// Goes backwards through a block, shows what is live across each call, and returns what is live
/// on entry.
fn walk_back(
    analysis: &Analysis,
    block: &Block,
    live_in: &[Vec<bool>],
    mut at_call: impl FnMut(&[bool]),
) -> Vec<bool> {
    let mut live = vec![false; live_in[0].len()];
    let add = |live: &mut [bool], target: u32| {
        live.iter_mut().zip(&live_in[target as usize]).for_each(|(live, &more)| *live |= more);
    };
    let set = |live: &mut [bool], reg: Reg, is_wide: bool, value: bool| {
        live[usize::from(reg)..][..1 + usize::from(is_wide)].fill(value);
    };
    analysis.successors(block).iter().for_each(|&next| add(&mut live, next));
    for insn in analysis.insns()[block.insns()].iter().rev() {
        if let Some((reg, is_wide)) = insn.written() {
            set(&mut live, reg, is_wide, false);
        }
        if insn.can_throw() {
            analysis.catches(block).iter().for_each(|catch| add(&mut live, catch.block));
        }
        if is_call(insn) {
            at_call(&live);
        }
        insn.for_each_read(|reg, is_wide| set(&mut live, reg, is_wide, true));
    }
    live
}

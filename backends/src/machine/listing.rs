//! Machine instructions as text, before or after register allocation.

use std::fmt::{self, Display};

use regalloc2::OperandKind;

use super::Processor;
use super::allocated::{Allocated, InstOrMove};
use super::vcode::{InstKind, VCode, span};

/// With `{:#}`, each instruction ends with its dex pc.
pub(super) struct Listing<'a, P: Processor> {
    pub code: &'a VCode<P>,
    pub allocation: Option<&'a Allocated>,
}

impl<P: Processor> Listing<'_, P> {
    fn inst(&self, f: &mut fmt::Formatter<'_>, inst: usize) -> fmt::Result {
        let inst = &self.code.insts[inst];
        let operands = self.code.operands_of(inst);
        let names: Vec<String> = match self.allocation {
            Some(allocated) => allocated.operands(inst).iter().map(ToString::to_string).collect(),
            None => operands.iter().map(|operand| operand.vreg().to_string()).collect(),
        };
        let of_kind = |kind| {
            let matching =
                operands.iter().zip(&names).filter(|(operand, _)| operand.kind() == kind);
            matching.map(|(_, name)| name.as_str()).collect::<Vec<_>>().join(", ")
        };
        let defs = of_kind(OperandKind::Def);
        write!(f, "\n    {defs}{}", if defs.is_empty() { "" } else { " = " })?;
        match &inst.kind {
            InstKind::Target(inst) => write!(f, "{inst:?}")?,
            InstKind::Call { target, .. } => write!(f, "Call({target:?})")?,
            kind => write!(f, "{kind:?}")?,
        }
        let uses = of_kind(OperandKind::Use);
        write!(f, "{}{uses}", if uses.is_empty() { "" } else { " " })?;
        if f.alternate() {
            write!(f, " @{}", inst.site.pc)?;
        }
        Ok(())
    }

    fn list(&self, f: &mut fmt::Formatter<'_>, list: &std::ops::Range<u32>) -> fmt::Result {
        let names: Vec<_> = self.code.lists[span(list)].iter().map(ToString::to_string).collect();
        if names.is_empty() || self.allocation.is_some() {
            Ok(())
        } else {
            write!(f, "({})", names.join(", "))
        }
    }
}

impl<P: Processor> Display for Listing<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (block, data) in self.code.blocks.iter().enumerate() {
            write!(f, "block{block}")?;
            self.list(f, &data.params)?;
            f.write_str(if data.cold { " cold:" } else { ":" })?;
            let steps: Vec<InstOrMove> = match self.allocation {
                Some(allocated) => allocated.steps(block).to_vec(),
                None => data.insts.clone().map(InstOrMove::Inst).collect(),
            };
            for step in steps {
                match step {
                    InstOrMove::Inst(inst) => self.inst(f, inst as usize)?,
                    InstOrMove::Move { from, to } => write!(f, "\n    {to} = {from}")?,
                }
            }
            for succ in self.code.succs(block) {
                write!(f, " block{}", succ.index())?;
            }
            self.list(f, &data.args)?;
            writeln!(f)?;
        }
        Ok(())
    }
}

//! Writes functions as text.

use std::fmt::{self, Display};

use crate::{Block, Function, Type, Value};

impl Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "function {:?} {{", self.header)?;
        for (value, inst) in self.insts.iter().filter(|(_, inst)| inst.op.floats()) {
            writeln!(f, "    {value}: {} = {}", inst.ty, inst.op)?;
        }
        for block in self.blocks.keys().filter(|&block| !self[block].insts.is_empty()) {
            self.write_block(f, block)?;
        }
        writeln!(f, "}}")
    }
}

impl Function {
    fn write_block(&self, f: &mut fmt::Formatter<'_>, block: Block) -> fmt::Result {
        let data = &self[block];
        write!(f, "{block}{:?}{}:", data.params, if data.cold { " cold" } else { "" })?;
        for &value in &data.insts {
            self.write_inst(f, value)?;
        }
        for edge in &data.edges {
            write!(f, " {}{:?}", edge.block, self.list(edge.args))?;
        }
        writeln!(f)
    }

    fn write_inst(&self, f: &mut fmt::Formatter<'_>, value: Value) -> fmt::Result {
        let inst = &self[value];
        write!(f, "\n    ")?;
        if inst.ty != Type::Void {
            write!(f, "{value}: {} = ", inst.ty)?;
        }
        write!(f, "{} {:?} @{}", inst.op, self.args(value), inst.site.pc)
    }
}

//! The instructions of a template, packed: a thread keeps thousands, and only ever copies them.

use cranelift_entity::EntityRef;

use crate::analysis::Cfg;
use crate::{Function, Op, Type, Value};

/// A value or an instruction. Each refers to others by their positions in [`Body::items`].
#[derive(Clone, Copy)]
pub(super) struct Item {
    pub op: Op,
    pub ty: Type,
    pub operands: u16,
    /// If it may bail, whether the real call is then sure to throw.
    pub throws: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub params: u16,
    pub insts: u16,
    pub edges: u16,
    pub cold: bool,
}

pub(super) struct Body {
    /// The blocks, in reverse postorder.
    pub blocks: Box<[Shape]>,
    /// All parameters, then all instructions, then the constants and arguments in use.
    pub items: Box<[Item]>,
    /// The operands of each instruction. After those of a terminator, each edge's destination and
    /// then its arguments.
    pub links: Box<[u16]>,
    /// The jump table of each switch.
    pub tables: Box<[Vec<u32>]>,
}

impl Body {
    /// Yields `None` if there are too many values or blocks to number.
    pub fn pack(func: &Function, cfg: &Cfg, throws: &[bool]) -> Option<Self> {
        u16::try_from(func.insts.len().max(func.blocks.len())).ok()?;
        let narrow = |count: usize| count as u16;
        let blocks = || cfg.order.iter().map(|&block| &func[block]);
        let mut values: Vec<Value> = Vec::with_capacity(func.insts.len());
        blocks().for_each(|block| values.extend_from_slice(&block.params));
        blocks().for_each(|block| values.extend_from_slice(&block.insts));
        let mut positions = vec![None; func.insts.len()];
        for (position, value) in values.iter().enumerate() {
            positions[value.index()] = Some(narrow(position));
        }
        let mut position = |&value: &Value| {
            *positions[value.index()].get_or_insert_with(|| {
                values.push(value);
                narrow(values.len() - 1)
            })
        };
        let (mut links, mut tables) = (Vec::with_capacity(2 * func.insts.len()), Vec::new());
        for block in blocks() {
            for &inst in &block.insts {
                links.extend(func.args(inst).iter().map(&mut position));
                if let Op::Switch(table) = func[inst].op {
                    tables.push(func.tables[table].clone());
                }
            }
            for edge in &block.edges {
                links.push(narrow(cfg.rank(edge.block) as usize));
                links.extend(func.list(edge.args).iter().map(&mut position));
            }
        }
        let item = |&value: &Value| Item {
            op: func[value].op,
            ty: func[value].ty,
            operands: narrow(func.args(value).len()),
            throws: throws[value.index()],
        };
        let shape = |block: &crate::BlockData| Shape {
            params: narrow(block.params.len()),
            insts: narrow(block.insts.len()),
            edges: narrow(block.edges.len()),
            cold: block.cold,
        };
        Some(Self {
            blocks: blocks().map(shape).collect(),
            items: values.iter().map(item).collect(),
            links: links[..].into(),
            tables: tables.into(),
        })
    }
}

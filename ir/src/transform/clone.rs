//! Copies a region of blocks, within a function or from another.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use smallvec::SmallVec;

use crate::analysis::refill;
use crate::{Block, Edge, Function, Inst, Op, Site, Value};

/// Where a copy comes from.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    /// The function that receives it. Values and blocks outside the region stand for themselves.
    Same,
    /// Another function. Its arguments stand for this one's own, unless they have been mapped.
    Other(&'a Function),
}

/// The map from a region's values and blocks to their copies. A caller may map some beforehand: a
/// parameter to the value that it is known to have, or a block to one that exists.
#[derive(Default)]
pub(crate) struct Cloner {
    values: Vec<PackedOption<Value>>,
    blocks: Vec<PackedOption<Block>>,
    /// If set, the site of every copy, since an inlined body has no dex pcs of its own.
    pub site: Option<Site>,
}

impl Cloner {
    /// Forgets the last region, and prepares for one of `source`.
    pub fn start(&mut self, source: &Function) {
        refill(&mut self.values, source.insts.len(), None.into());
        refill(&mut self.blocks, source.blocks.len(), None.into());
        self.site = None;
    }

    pub fn map_value(&mut self, original: Value, copy: Value) {
        self.values[original.index()] = copy.into();
    }

    /// Makes edges to `original` lead to `copy`, which also receives its instructions if it is in
    /// the region. Its parameters are the caller's to map.
    pub fn map_block(&mut self, original: Block, copy: Block) {
        self.blocks[original.index()] = copy.into();
    }

    /// The copy of a value, if it has one.
    pub fn copy_of(&self, original: Value) -> Option<Value> {
        self.values.get(original.index())?.expand()
    }

    /// Each value that `region` defines, with its copy.
    pub fn pairs(&self, func: &Function, region: &[Block]) -> Vec<[Value; 2]> {
        let values = region.iter().flat_map(|&it| func[it].params.iter().chain(&func[it].insts));
        values.map(|&value| [value, self.copy_of(value).expect("it has been cloned")]).collect()
    }

    /// The copy of a block, or itself if it lies outside the region.
    pub fn block(&self, original: Block) -> Block {
        self.blocks.get(original.index()).and_then(|copy| copy.expand()).unwrap_or(original)
    }

    /// Copies `region`, in which each block comes after those that dominate it.
    pub fn clone_region(&mut self, func: &mut Function, source: Source<'_>, region: &[Block]) {
        for &block in region {
            if self.blocks[block.index()].is_some() {
                continue;
            }
            let copy = func.add_block();
            self.map_block(block, copy);
            func[copy].cold = source.of(func)[block].cold;
            for position in 0..source.of(func)[block].params.len() {
                let param = source.of(func)[block].params[position];
                let ty = source.of(func)[param].ty;
                self.map_value(param, func.add_param(copy, ty));
            }
        }
        for &block in region {
            let copy = self.block(block);
            for position in 0..source.of(func)[block].insts.len() {
                let inst = self.clone_inst(func, source, source.of(func)[block].insts[position]);
                func[copy].insts.push(inst);
            }
            for position in 0..source.of(func)[block].edges.len() {
                let Edge { block: target, args } = source.of(func)[block].edges[position];
                let args = self.values(func, source, source.of(func).list(args).into());
                let edge = func.edge(self.block(target), &args);
                func[copy].edges.push(edge);
            }
        }
    }

    /// Copies one instruction, into no block.
    pub fn clone_inst(
        &mut self,
        func: &mut Function,
        source: Source<'_>,
        original: Value,
    ) -> Value {
        let Inst { mut op, ty, args, mut site } = source.of(func)[original];
        let args = self.values(func, source, source.of(func).list(args).into());
        if let Source::Other(other) = source {
            match &mut op {
                Op::Switch(table) => *table = func.tables.push(other.tables[*table].clone()),
                Op::FillArray(blob) => *blob = func.blobs.push(other.blobs[*blob].clone()),
                _ => {}
            }
        }
        match self.site {
            Some(outer) if op.can_throw() => site = outer,
            Some(outer) => site = Site { pc: outer.pc, ..Site::default() },
            None => site.handlers = site.handlers.map(|it| self.copy_of(it).unwrap_or(it)).into(),
        }
        let copy = func.create(op, ty, &args, site);
        self.map_value(original, copy);
        copy
    }

    /// What stands for each of `values` in the copy.
    pub fn values(
        &self,
        func: &mut Function,
        source: Source<'_>,
        mut values: SmallVec<Value, 8>,
    ) -> SmallVec<Value, 8> {
        for value in &mut values {
            *value = match (self.copy_of(*value), source) {
                (Some(copy), _) => copy,
                (None, Source::Same) => *value,
                (None, Source::Other(other)) => func.float(other[*value].op, other[*value].ty),
            };
        }
        values
    }
}

impl<'a> Source<'a> {
    fn of(self, receiver: &'a Function) -> &'a Function {
        match self {
            Self::Same => receiver,
            Self::Other(other) => other,
        }
    }
}

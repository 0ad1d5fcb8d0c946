//! Which loads and stores may touch the same memory.

use smallvec::SmallVec;

use super::split_offset;
use crate::{AliasSet, Block, Function, Op, Region, Type, Value, Width};

/// What a load or store touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Location {
    pub base: Value,
    pub index: Option<Value>,
    pub offset: i32,
    pub region: Region,
    pub width: Width,
    pub ty: Type,
}

impl Location {
    /// The location of `inst`, if it is a load or a store.
    pub fn of(func: &Function, inst: Value) -> Option<Self> {
        let args = func.args(inst);
        let (region, width, offset, ty, address) = match func[inst].op {
            Op::Load(region, width, offset) => (region, width, offset, func[inst].ty, args),
            Op::Store(region, width, offset) => {
                (region, width, offset, func[args[0]].ty, &args[1..])
            }
            _ => return None,
        };
        Some(Self { base: address[0], index: address.get(1).copied(), offset, region, width, ty })
    }

    /// The same location, named so that all refinements of an object agree. An element's type
    /// comes from its array's, so an array of references keeps its refinement.
    pub fn canonical(self, func: &Function) -> Self {
        let is_typed_by_base = self.region == Region::Element && self.ty == Type::Ref;
        if is_typed_by_base { self } else { Self { base: func.unrefined(self.base), ..self } }
    }

    /// The least set that holds the location.
    pub fn alias_set(&self) -> AliasSet {
        AliasSet::of(self.region, self.width, self.offset)
    }

    /// Whether the two may overlap for some values of their operands.
    fn is_like(&self, other: &Self) -> bool {
        self.region == other.region
            && match self.region {
                Region::Element => {
                    self.width.shift() == other.width.shift()
                        && (self.ty == Type::Ref) == (other.ty == Type::Ref)
                }
                _ => self.offset == other.offset,
            }
    }

    /// Whether the two may overlap, if no loop has gone round between them.
    pub fn may_overlap(&self, other: &Self, func: &Function) -> bool {
        let is_new =
            |base: Value| matches!(func[base].op, Op::New(_) | Op::TryNew(_) | Op::NewArray(..));
        let is_older = |base: Value| is_new(base) || func[base].op.floats();
        let (a, b) = (func.unrefined(self.base), func.unrefined(other.base));
        let distinct_bases = a != b && (is_new(a) && is_older(b) || is_new(b) && is_older(a));
        let distinct_indices = self.index.zip(other.index).is_some_and(|(i, j)| {
            let ((i, i_offset), (j, j_offset)) = (split_offset(func, i), split_offset(func, j));
            i == j && i_offset != j_offset
        });
        self.is_like(other) && !distinct_bases && !distinct_indices
    }
}

/// What some blocks may write.
pub(crate) struct Writes {
    clobbered: AliasSet,
    stores: SmallVec<Location, 8>,
}

impl Writes {
    /// How many kinds of store are told apart.
    const CAPACITY: usize = 64;

    pub fn of(func: &Function, blocks: &[Block]) -> Self {
        let mut stores = SmallVec::<Location, 8>::new();
        let mut clobbered = AliasSet::NONE;
        for &inst in blocks.iter().flat_map(|&block| &func[block].insts) {
            clobbered = clobbered | func[inst].op.clobbers();
            if clobbered == AliasSet::ALL || stores.len() > Self::CAPACITY {
                return Self { clobbered: AliasSet::ALL, stores };
            }
            if let Op::Store(..) = func[inst].op {
                let store = Location::of(func, inst);
                stores.extend(store.filter(|new| !stores.iter().any(|old| old.is_like(new))));
            }
        }
        Self { clobbered, stores }
    }

    /// Whether the blocks may run code of which nothing is known.
    pub fn runs_code(&self) -> bool {
        self.clobbered == AliasSet::ALL
    }

    pub fn may_change(&self, location: &Location) -> bool {
        self.clobbered.intersects(location.alias_set())
            || self.stores.iter().any(|store| store.is_like(location))
    }
}

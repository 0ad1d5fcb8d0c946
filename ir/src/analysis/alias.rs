//! Which loads and stores may touch the same memory.

use smallvec::SmallVec;

use super::split_offset;
use crate::{Block, Function, Op, Region, Type, Value, Width};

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

    /// A bit that all locations like this one share.
    pub fn kind_bit(&self) -> u32 {
        match self.region {
            Region::Element => 1 << self.width.shift(),
            _ => 16 << (self.offset as u32 / 4 % 28),
        }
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
        let is_new = |base: Value| matches!(func[base].op, Op::New(_) | Op::NewArray(..));
        let is_older = |base: Value| is_new(base) || func[base].op.floats();
        let (a, b) = (self.base, other.base);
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
    /// The kinds of location that calls may write.
    kinds: u32,
    stores: SmallVec<[Location; 8]>,
}

impl Writes {
    /// How many kinds of store are told apart.
    const CAPACITY: usize = 64;

    pub fn of(func: &Function, blocks: &[Block]) -> Self {
        let mut stores = SmallVec::<[Location; 8]>::new();
        let mut kinds = 0;
        for &inst in blocks.iter().flat_map(|&block| &func[block].insts) {
            if func[inst].op.clobbers_heap() || stores.len() > Self::CAPACITY {
                return Self { kinds: u32::MAX, stores };
            }
            if let Op::Retry(.., writes) = func[inst].op {
                kinds |= writes;
            }
            if let Op::Store(..) = func[inst].op {
                let store = Location::of(func, inst);
                stores.extend(store.filter(|new| !stores.iter().any(|old| old.is_like(new))));
            }
        }
        Self { kinds, stores }
    }

    pub fn may_change(&self, location: &Location) -> bool {
        self.kinds & location.kind_bit() != 0
            || self.stores.iter().any(|store| store.is_like(location))
    }
}

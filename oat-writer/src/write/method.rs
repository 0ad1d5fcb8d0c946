//! The part of writing that each method can do alone, on the thread that compiled it.

use std::hash::{BuildHasher, Hash, Hasher};

use art_abi::code::{CompiledMethod, Frame, PcPair, Relocation};
use rustc_hash::FxBuildHasher;

use super::LinkError;
use crate::tables::{GcMap, MappingTable, VmapTable};

/// A compiled method in the compact form that waits for [`link`](crate::link).
///
/// It is boxed, since most methods' places stay empty until the whole file is compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EncodedMethod<T>(pub(super) Box<Encoded<T>>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Encoded<T> {
    /// The four [`Part`]s, one after another.
    bytes: Box<[u8]>,
    /// Where each part ends.
    ends: [u32; 4],
    hashes: [u32; 4],
    relocations: Box<[Relocation<T>]>,
    alignment: u32,
    pub frame: Frame,
    pub source_map: Box<[PcPair]>,
}

/// The parts of an encoded method, in order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Code,
    MappingTable,
    VmapTable,
    GcMap,
}

/// A value whose hash was computed beforehand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Hashed<V> {
    hash: u32,
    pub value: V,
}

impl<V> Hash for Hashed<V> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.hash);
    }
}

/// Machine code that is yet to be placed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Body<'a, T> {
    pub bytes: &'a [u8],
    pub relocations: &'a [Relocation<T>],
    pub alignment: u32,
}

impl<T: Copy + Hash> EncodedMethod<T> {
    /// Encodes the method's tables. A method that no stack walk can meet gets none. A source map
    /// ends up in the file's [`Notes`](crate::Notes).
    pub fn new(method: &CompiledMethod<T>) -> Result<Self, LinkError> {
        let CompiledMethod { code, safepoints, handlers, roots, .. } = method;
        let pairs = safepoints.len() + handlers.len();
        let mut bytes = Vec::with_capacity(code.bytes.len() + 8 * pairs + roots.len() + 32);
        bytes.extend(&code.bytes);
        let mut ends = [bytes.len(); 4];
        if pairs > 0 {
            MappingTable::encode(&mut bytes, safepoints, handlers);
            ends[Part::MappingTable as usize] = bytes.len();
            VmapTable::encode(&mut bytes, &method.register_names);
            ends[Part::VmapTable as usize] = bytes.len();
            GcMap::encode(&mut bytes, safepoints, roots).ok_or(LinkError::GcMapTooLarge)?;
            ends[Part::GcMap as usize] = bytes.len();
        }
        let mut encoded = Encoded {
            bytes: bytes.as_slice().into(),
            ends: ends.map(|end| end as u32),
            hashes: [0; 4],
            relocations: code.relocations.as_slice().into(),
            // Readers take bit 0 of any entry point for the Thumb bit.
            alignment: code.alignment.max(2),
            frame: method.frame,
            source_map: method.source_map.as_slice().into(),
        };
        encoded.hashes =
            [Part::Code, Part::MappingTable, Part::VmapTable, Part::GcMap].map(|part| {
                let relocations = if part == Part::Code { &code.relocations[..] } else { &[] };
                FxBuildHasher.hash_one((encoded.part(part), relocations)) as u32
            });
        Ok(Self(Box::new(encoded)))
    }
}

impl<T> EncodedMethod<T> {
    /// The size of the instructions.
    pub fn code_size(&self) -> usize {
        self.0.part(Part::Code).len()
    }
}

impl<T> Encoded<T> {
    fn part(&self, part: Part) -> &[u8] {
        let index = part as usize;
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.bytes[start as usize..self.ends[index] as usize]
    }

    pub fn body(&self) -> Hashed<Body<'_, T>> {
        let (relocations, alignment) = (&*self.relocations, self.alignment);
        Hashed {
            hash: self.hashes[Part::Code as usize],
            value: Body { bytes: self.part(Part::Code), relocations, alignment },
        }
    }

    /// The mapping table, the vmap table and the GC map; each is empty if absent.
    pub fn tables(&self) -> [Hashed<&[u8]>; 3] {
        [Part::MappingTable, Part::VmapTable, Part::GcMap]
            .map(|part| Hashed { hash: self.hashes[part as usize], value: self.part(part) })
    }
}

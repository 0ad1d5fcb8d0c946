//! Virtual method tables, indexed by name and signature.

use std::hash::Hasher;
use std::sync::Arc;

use hashbrown::HashTable;
use rustc_hash::FxHasher;

use super::{Class, ClassId, DexId, LinkError, Method, MethodId, World};
use crate::dex::MethodIdx;

/// How many slots a class shares with its superclass, or copies, at a time.
const CHUNK: usize = 16;

#[derive(Clone, Copy, Debug)]
struct Slot {
    method: MethodId,
    signature: u32,
}

/// Chunks are copied on write, so a class pays only for those in which it differs from its parent.
#[derive(Clone, Debug, Default)]
pub(super) struct Vtable {
    chunks: Vec<Arc<[Slot; CHUNK]>>,
    by_signature: HashTable<u16>,
}

/// Widens a signature's hash. The hash table uses both the top and the bottom bits of 64.
fn spread(signature: u32) -> u64 {
    u64::from(signature) << 32 | u64::from(signature)
}

impl Vtable {
    pub fn len(&self) -> usize {
        self.by_signature.len()
    }

    pub fn get(&self, index: u16) -> Option<MethodId> {
        (usize::from(index) < self.len()).then(|| slot(&self.chunks, index).method)
    }

    /// The slots whose methods may have this signature, in no order.
    pub fn candidates(&self, signature: u32) -> impl Iterator<Item = (u16, MethodId)> {
        self.by_signature.iter_hash(spread(signature)).filter_map(move |&index| {
            let slot = slot(&self.chunks, index);
            (slot.signature == signature).then_some((index, slot.method))
        })
    }

    fn set(&mut self, index: u16, method: &Method) {
        let (index, slot) =
            (usize::from(index), Slot { method: method.id, signature: method.signature });
        match self.chunks.get_mut(index / CHUNK) {
            Some(chunk) => Arc::make_mut(chunk)[index % CHUNK] = slot,
            None => self.chunks.push(Arc::new([slot; CHUNK])),
        }
    }

    fn push(&mut self, method: &Method) -> Result<u16, LinkError> {
        let index = u16::try_from(self.len() + 1).map_err(|_| LinkError::TooManyMethods)? - 1;
        self.set(index, method);
        let rehash = |&index: &u16| spread(slot(&self.chunks, index).signature);
        self.by_signature.insert_unique(spread(method.signature), index, rehash);
        Ok(index)
    }
}

fn slot(chunks: &[Arc<[Slot; CHUNK]>], index: u16) -> Slot {
    chunks[usize::from(index) / CHUNK][usize::from(index) % CHUNK]
}

impl World<'_> {
    /// A hash of a method's name and signature that is the same in every dex file.
    pub(super) fn signature_hash(&self, dex: DexId, method: MethodIdx) -> u32 {
        let linked = self.linked(dex);
        let method = linked.file.method(method);
        let proto = linked.proto_hashes.get_or(method.proto.index(), || {
            let proto = linked.file.proto(method.proto);
            let mut hasher = FxHasher::default();
            for ty in proto.parameters.iter().chain([proto.return_type]) {
                hasher.write(linked.file.descriptor(ty));
            }
            hasher.finish() as u32
        });
        let mut hasher = FxHasher::with_seed(proto.map_or(0, |&hash| hash as usize));
        hasher.write(linked.file.string(method.name));
        hasher.finish() as u32
    }

    /// The slots whose methods have the name and signature of `wanted`. `class` is still loading.
    fn matches<'s>(
        &'s self,
        class: &'s Class,
        vtable: &'s Vtable,
        wanted: &'s Method,
    ) -> impl Iterator<Item = (u16, &'s Method)> {
        vtable
            .candidates(wanted.signature)
            .map(move |(index, id)| {
                let is_own = id.class == class.id;
                (index, if is_own { &class.methods[id.position as usize] } else { self.method(id) })
            })
            .filter(move |(_, found)| self.order_methods(found, wanted.dex, wanted.idx).is_eq())
    }

    /// Builds a class's vtable as the runtime does, and gives each virtual method its slot.
    ///
    /// It starts as the superclass's table. Each declared method takes the first slot with its name
    /// and signature that it may override, or else a new one. Then each method of an interface that
    /// no slot implements gets a slot of its own, as a *miranda* method.
    pub(super) fn build_vtable(
        &self,
        class: &mut Class,
        superclass: Option<&Class>,
        interfaces: &[ClassId],
    ) -> Result<Arc<Vtable>, LinkError> {
        let mut vtable = superclass.and_then(|parent| parent.vtable.clone()).unwrap_or_default();
        let mut inherited = superclass.map_or(0, |parent| parent.interfaces.len());
        if class.virtual_methods().is_empty() && inherited == interfaces.len() {
            return Ok(vtable);
        }
        self.take_entries(class, vtable.len())?;
        let table = Arc::make_mut(&mut vtable);

        for position in class.direct_count..class.methods.len() {
            let method = class.methods[position];
            let mut replaces_or_shadows = false;
            let overridden = self
                .matches(class, table, &method)
                .inspect(|_| replaces_or_shadows = true)
                .filter(|(_, old)| self.may_override(class, old))
                .min_by_key(|&(index, _)| index)
                .map(|(index, old)| (index, *old));
            class.methods[position].index = match overridden {
                Some((_, old)) if old.flags.is_final() => {
                    return Err(LinkError::OverridesFinal(old.id));
                }
                Some((index, _)) => {
                    table.set(index, &method);
                    index
                }
                None => table.push(&method)?,
            };
            // Only this can spoil an interface that the superclass already satisfies.
            if replaces_or_shadows && !method.flags.is_public() {
                inherited = 0;
            }
        }

        for interface in interfaces[inherited..].iter().filter_map(|&id| self.class(id)) {
            self.take_entries(class, interface.virtual_methods().len())?;
            for wanted in interface.virtual_methods() {
                match self.implementation(class, table, wanted).copied() {
                    Some(found) if found.flags.is_public() || found.flags.is_abstract() => {}
                    Some(found) => return Err(LinkError::NotPublic(found.id)),
                    None => {
                        table.push(wanted)?;
                    }
                }
            }
        }
        Ok(vtable)
    }

    fn may_override(&self, class: &Class, old: &Method) -> bool {
        old.id.class == class.id
            || old.flags.is_public()
            || old.flags.is_protected()
            || self.same_package(class, self.declaring_class(old.id))
    }

    /// An interface's method is implemented by the last slot that matches it.
    pub(super) fn implementation<'s>(
        &'s self,
        class: &'s Class,
        vtable: &'s Vtable,
        wanted: &'s Method,
    ) -> Option<&'s Method> {
        self.matches(class, vtable, wanted)
            .max_by_key(|&(index, _)| index)
            .map(|(_, method)| method)
    }
}

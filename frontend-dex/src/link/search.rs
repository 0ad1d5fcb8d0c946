//! Finding classes by name.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{ClassId, DexId, LazyTable, World};
use crate::dex::{AccessFlags, ClassDefIdx, DexFile, TypeIdx};

/// How many consecutive types of a file share one [span](World::span).
const RUN: u32 = 128;

/// What is known of one file's types.
pub(super) struct TypeTables {
    /// One more than the index of each type's first definition, or 0.
    definitions: OnceLock<Box<[u32]>>,
    /// What each type names, even if that does not link.
    named: LazyTable<Option<ClassId>>,
    /// Each [`TypeResolver`] answer, as a class above its flags; 0 until it is asked for.
    resolved: OnceLock<Box<[AtomicU64]>>,
    /// For each run of its types and each file of the world, the types there that sort among them.
    spans: LazyTable<Range<u32>>,
}

impl TypeTables {
    pub fn new(file: &DexFile<'_>, file_count: usize) -> Self {
        TypeTables {
            definitions: OnceLock::new(),
            named: LazyTable::new(file.type_count()),
            resolved: OnceLock::new(),
            spans: LazyTable::new(file.type_count().div_ceil(RUN) * file_count as u32),
        }
    }
}

/// Resolves one file's types with a single load each, since the verifier asks for little else.
#[derive(Clone, Copy)]
pub(crate) struct TypeResolver<'w> {
    world: &'w World<'w>,
    dex: DexId,
    cache: &'w [AtomicU64],
}

// The states of an entry in a resolver's cache, between its flags and its class.
const MISSING: u64 = 1 << 30;
const FOUND: u64 = 1 << 31;

impl TypeResolver<'_> {
    /// The class that a type names and its flags, if it links.
    #[inline]
    pub fn get(&self, ty: TypeIdx) -> Option<(ClassId, AccessFlags)> {
        let slot = self.cache.get(ty.index())?;
        let entry = match slot.load(Ordering::Relaxed) {
            0 => self.fill(ty, slot),
            entry => entry,
        };
        let flags = AccessFlags((entry as u16).into());
        (entry & FOUND != 0).then_some((ClassId::from_bits((entry >> 32) as u32), flags))
    }

    #[cold]
    fn fill(&self, ty: TypeIdx, slot: &AtomicU64) -> u64 {
        let world = self.world;
        let class = world.named_by(self.dex, ty).and_then(|class| world.if_linked(class));
        let entry = class.map_or(MISSING, |class| {
            u64::from(class.to_bits()) << 32 | FOUND | u64::from(world.flags(class).0 as u16)
        });
        slot.store(entry, Ordering::Relaxed);
        entry
    }
}

impl World<'_> {
    #[inline]
    pub(crate) fn type_resolver(&self, dex: DexId) -> TypeResolver<'_> {
        let linked = self.linked(dex);
        let empty = || (0..linked.file.type_count()).map(|_| AtomicU64::new(0)).collect();
        TypeResolver { world: self, dex, cache: linked.types.resolved.get_or_init(empty) }
    }

    /// The class that a type names, if it links.
    #[inline]
    pub fn resolve_type(&self, dex: DexId, ty: TypeIdx) -> Option<ClassId> {
        self.type_resolver(dex).get(ty).map(|(class, _)| class)
    }

    /// The class that code in `dex` means by `descriptor`, if it links.
    pub fn find_class(&self, dex: DexId, descriptor: &[u8]) -> Option<ClassId> {
        self.if_linked(self.search(dex, descriptor, None)?)
    }

    fn if_linked(&self, class: ClassId) -> Option<ClassId> {
        self.class(class.element()).is_none_or(|element| element.error.is_none()).then_some(class)
    }

    /// The class that a type names, without loading it.
    pub(super) fn named_by(&self, dex: DexId, ty: TypeIdx) -> Option<ClassId> {
        let linked = self.linked(dex);
        let search = || self.search(dex, linked.file.descriptor(ty), Some(ty));
        *linked.types.named.get_or(ty.index(), search)?
    }

    /// `known` is the descriptor's index in `from`, which saves most of the searching.
    fn search(&self, from: DexId, descriptor: &[u8], known: Option<TypeIdx>) -> Option<ClassId> {
        let dimensions = descriptor.iter().take_while(|&&byte| byte == b'[').count();
        let element = match &descriptor[dimensions..] {
            &[letter] if b"ZBCSIJFDV".contains(&letter) => ClassId::primitive(letter),
            name => {
                let own =
                    known.filter(|_| dimensions == 0).or_else(|| self.dex(from).find_type(name));
                self.visible_from(from).find_map(|dex| {
                    let file = self.dex(dex);
                    let ty = match own {
                        _ if dex == from => own?,
                        Some(own) if from == self.current() => {
                            TypeIdx(file.search_types(self.span(own, dex)?, name).ok()?)
                        }
                        _ => file.find_type(name)?,
                    };
                    Some(ClassId::defined(dex, self.first_definition(dex, ty)?))
                })?
            }
        };
        (0..dimensions).try_fold(element, |class, _| class.array())
    }

    /// The only types in `other` that can equal the current file's type `ty`.
    ///
    /// Nearly all of the current file's types are looked for in every earlier file. Types are
    /// sorted by name, so one search for the start of a run bounds the search for all of that run.
    /// Most runs lie within one package that the other file lacks, and their span is empty.
    fn span(&self, ty: TypeIdx, other: DexId) -> Option<Range<u32>> {
        let (current, file, run) = (self.linked(self.current()), self.dex(other), ty.0 / RUN);
        let start_of = |run: u32| match run * RUN {
            0 => 0,
            first if first >= current.file.type_count() => file.type_count(),
            first => {
                let descriptor = current.file.descriptor(TypeIdx(first));
                file.search_types(0..file.type_count(), descriptor).unwrap_or_else(|index| index)
            }
        };
        let index = run as usize * self.dex_ids().len() + other.index();
        current.types.spans.get_or(index, || start_of(run)..start_of(run + 1)).cloned()
    }

    fn first_definition(&self, dex: DexId, ty: TypeIdx) -> Option<ClassDefIdx> {
        let linked = self.linked(dex);
        let definitions = linked.types.definitions.get_or_init(|| {
            let mut table = vec![0; linked.file.type_count() as usize];
            for def in linked.file.class_defs().take(1 << 16) {
                if let Some(entry @ 0) = table.get_mut(linked.file.class_def_type(def).index()) {
                    *entry = def.0 + 1;
                }
            }
            table.into()
        });
        definitions.get(ty.index())?.checked_sub(1).map(ClassDefIdx)
    }
}

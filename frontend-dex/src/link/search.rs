//! Finding classes by name.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{ClassId, DexId, LazyTable, World};
use crate::dex::{AccessFlags, ClassDefIdx, DexFile, TypeIdx};

/// How many of the app's types share their bounds in a boot file. Types are sorted, so most runs
/// lie within one package and need no further search.
pub(super) const RUN: u32 = 128;

/// What is known of one file's types.
pub(super) struct TypeTables {
    /// One more than the index of each type's first definition, or 0.
    definitions: OnceLock<Box<[u32]>>,
    /// What each type names, even if that does not link.
    named: LazyTable<Option<ClassId>>,
    /// Each [`TypeResolver`] answer, as a class above its flags; 0 until it is asked for.
    resolved: OnceLock<Box<[AtomicU64]>>,
}

impl TypeTables {
    pub fn new(file: &DexFile<'_>) -> Self {
        let named = LazyTable::new(file.type_count());
        TypeTables { definitions: OnceLock::new(), named, resolved: OnceLock::new() }
    }
}

/// Resolves one file's types with a single load each, since the verifier asks for little else.
#[derive(Clone, Copy)]
pub(crate) struct TypeResolver<'w> {
    world: &'w World<'w>,
    dex: DexId,
    cache: &'w [AtomicU64],
}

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
        let unit = self.unit(dex);
        let empty = || (0..unit.file.type_count()).map(|_| AtomicU64::new(0)).collect();
        TypeResolver { world: self, dex, cache: unit.types.resolved.get_or_init(empty) }
    }

    /// The class that a type names, if it links.
    #[inline]
    pub fn resolve_type(&self, dex: DexId, ty: TypeIdx) -> Option<ClassId> {
        Some(self.type_resolver(dex).get(ty)?.0)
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
        let unit = self.unit(dex);
        let search = || self.search(dex, unit.file.descriptor(ty), Some(ty));
        *unit.types.named.get_or(ty.index(), search)?
    }

    /// `known` is the descriptor's index in `from`, which saves most of the searching.
    fn search(&self, from: DexId, descriptor: &[u8], known: Option<TypeIdx>) -> Option<ClassId> {
        let dimensions = descriptor.iter().take_while(|&&byte| byte == b'[').count();
        let element = match &descriptor[dimensions..] {
            &[letter] if b"ZBCSIJFDV".contains(&letter) => ClassId::primitive(letter),
            name => {
                let own =
                    known.filter(|_| dimensions == 0).or_else(|| self.dex(from).find_type(name));
                let visible = self.app().0 + u8::from(from == self.app());
                (0..visible).map(DexId).find_map(|dex| {
                    let file = self.dex(dex);
                    let ty = match own {
                        _ if dex == from => own?,
                        Some(own) if from == self.app() => {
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

    /// The only types in `boot` that can equal one of the app's.
    fn span(&self, ty: TypeIdx, boot: DexId) -> Option<Range<u32>> {
        let (app, file, run) = (self.dex(self.app()), self.dex(boot), ty.0 / RUN);
        // Where a run starts in the boot file. Small apps have one run, and search for nothing.
        let bound = |run: u32| match run * RUN {
            0 => 0,
            first if first >= app.type_count() => file.type_count(),
            first => {
                let descriptor = app.descriptor(TypeIdx(first));
                file.search_types(0..file.type_count(), descriptor).unwrap_or_else(|index| index)
            }
        };
        let index = run as usize * self.app().index() + boot.index();
        self.spans.get_or(index, || bound(run)..bound(run + 1)).cloned()
    }

    fn first_definition(&self, dex: DexId, ty: TypeIdx) -> Option<ClassDefIdx> {
        let unit = self.unit(dex);
        let definitions = unit.types.definitions.get_or_init(|| {
            let mut table = vec![0; unit.file.type_count() as usize];
            for def in unit.file.class_defs().take(1 << 16) {
                if let Some(entry @ 0) = table.get_mut(unit.file.class_def_type(def).index()) {
                    *entry = def.0 + 1;
                }
            }
            table.into()
        });
        definitions.get(ty.index())?.checked_sub(1).map(ClassDefIdx)
    }
}

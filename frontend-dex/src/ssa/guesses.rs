//! Guesses the classes of receivers from the class hierarchy. Code tests every guess.

use ir::{Guess, World as _};
use smallvec::SmallVec;

use super::Program;
use super::program::ir_class;
use crate::link::{Class, ClassId, World};

/// How many classes a search for a call's targets looks at.
const HIERARCHY_SEARCHED: usize = 48;

/// For some of the library's interfaces, the class of most objects that programs use them on.
const USUAL_IMPLEMENTATIONS: [(&[u8], &[u8]); 9] = [
    (b"Ljava/lang/CharSequence;", b"Ljava/lang/String;"),
    (b"Ljava/lang/Comparable;", b"Ljava/lang/String;"),
    (b"Ljava/lang/Iterable;", b"Ljava/util/ArrayList;"),
    (b"Ljava/util/Collection;", b"Ljava/util/ArrayList;"),
    (b"Ljava/util/Iterator;", b"Ljava/util/ArrayList$ArrayListIterator;"),
    (b"Ljava/util/List;", b"Ljava/util/ArrayList;"),
    (b"Ljava/util/Map;", b"Ljava/util/HashMap;"),
    (b"Ljava/util/Map$Entry;", b"Ljava/util/HashMap$HashMapEntry;"),
    (b"Ljava/util/Set;", b"Ljava/util/HashSet;"),
];

fn usual_implementation<'w>(world: &'w World<'w>, interface: ClassId) -> Option<&'w Class> {
    let name = world.name(world.class(interface).filter(|_| world.is_boot(interface))?);
    let (_, class) = USUAL_IMPLEMENTATIONS.iter().find(|&&(known, _)| known == name)?;
    world.class(world.find_class(world.current(), class)?)
}

/// The place among a class's interfaces at which `interface` most often stands.
pub(super) fn usual_position<'w>(world: &'w World<'w>, interface: ClassId) -> u8 {
    let position = |class: &Class| {
        let position = class.interfaces.iter().position(|&it| it == interface)?;
        u8::try_from(position).ok()
    };
    if let Some(position) = usual_implementation(world, interface).and_then(position) {
        return position;
    }
    let implementers = world.descendants(interface);
    let sample = implementers.iter().step_by(implementers.len() / HIERARCHY_SEARCHED + 1);
    let classes = sample.filter_map(|&id| world.class(id)).filter(|it| it.is_instantiable());
    let mut positions: Vec<u8> = classes.filter_map(position).collect();
    positions.sort_unstable();
    positions.chunk_by(|a, b| a == b).rev().max_by_key(|run| run.len()).map_or(0, |run| run[0])
}

/// The current file's instantiable classes that are or descend from `root`, unless there are many.
fn instantiable<'w>(world: &'w World<'w>, root: ClassId) -> Option<SmallVec<&'w Class, 8>> {
    let mut found = SmallVec::<ClassId, 8>::from(&[root]);
    let mut next = 0;
    // An interface's list is complete already.
    while next < if world.flags(root).is_interface() { 1 } else { found.len() } {
        let descendants = world.descendants(found[next]);
        if found.len() + descendants.len() > HIERARCHY_SEARCHED {
            return None;
        }
        found.extend(descendants);
        next += 1;
    }
    let classes = found.into_iter().filter_map(|id| world.class(id));
    Some(classes.filter(|class| class.is_instantiable()).collect())
}

/// What a call of `method` on an instance of `receiver` probably reaches. It `has_slot` if it goes
/// through the vtable.
pub(super) fn guess_targets(
    program: &Program<'_>,
    method: ir::MethodId,
    receiver: ClassId,
    has_slot: bool,
) -> Option<Guess> {
    let world = program.world;
    let only = |class: &Class| {
        let info = program.class(ir_class(class.id));
        let is_at_hand = info.address.is_some() || !world.is_boot(class.id) && info.index.is_some();
        is_at_hand.then_some(Guess::Classes(ir_class(class.id), None))
    };
    if let Some(class) = usual_implementation(world, receiver) {
        return only(class);
    }
    let is_interface = world.flags(receiver).is_interface();
    if !world.is_in_current_file(receiver) && !is_interface {
        // Most instances of a library class are of that very class.
        return only(world.class(receiver).filter(|it| it.is_instantiable() && it.depth > 0)?);
    }
    let classes = instantiable(world, receiver)?;
    let mut targets = classes.iter().map(|class| program.dispatch(method, ir_class(class.id)));
    let first = targets.next()??;
    match classes[..] {
        [class] => only(class),
        _ if has_slot && !is_interface && targets.all(|target| target == Some(first)) => {
            Some(Guess::SameFile(first))
        }
        [one, other] => {
            let is_commoner = places_made(program, one) >= places_made(program, other);
            let (first, second) = if is_commoner { (one, other) } else { (other, one) };
            Some(Guess::Classes(ir_class(first.id), Some(ir_class(second.id))))
        }
        _ => only(commonest(program, &classes)?),
    }
}

/// The one of `classes` that the file makes in far more places than all the others together.
fn commonest<'w>(program: &Program<'_>, classes: &[&'w Class]) -> Option<&'w Class> {
    let places = |class| places_made(program, class);
    let total: u32 = classes.iter().map(|class| places(class)).sum();
    classes.iter().copied().find(|class| 3 * places(class) >= 2 * total)
}

/// About how many places in the current file make an instance of one of its classes.
fn places_made(program: &Program<'_>, class: &Class) -> u32 {
    let constructors = class.methods.iter().filter(|method| method.flags.is_constructor());
    let calls: u32 = constructors.map(|it| program.call_count(it.idx.0 as u16)).sum();
    // A subclass calls a constructor too. Any class may be made in ways that do not show.
    calls.saturating_sub(program.world.descendants(class.id).len() as u32).max(1)
}

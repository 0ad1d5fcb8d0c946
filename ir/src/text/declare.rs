//! Writes the declarations that make printed functions a [`Module`](super::Module).

use std::fmt::{Display, Write};

use rustc_hash::FxHashSet;

use super::facts::{ClassFact, Dispatch, MethodFact};
use super::{Entity, Names, Token};
use crate::{
    ClassId, ClassInfo, Function, Guess, InvokeKind, MethodId, MethodInfo, Op, Provenance, Shape,
    World,
};

/// Remembers what a text has declared so far. All its functions must be of one world.
#[derive(Default)]
pub struct Declarations {
    classes: FxHashSet<ClassId>,
    methods: FxHashSet<MethodId>,
    dispatches: FxHashSet<(MethodId, ClassId)>,
}

impl Declarations {
    /// The lines that must come before `func`, less those that earlier functions have needed.
    pub fn add(&mut self, func: &Function, world: &dyn World, names: Names<'_>) -> String {
        let mut entities = Vec::from_iter(func.header.method.map(Entity::Method));
        let mut dispatched = Vec::new();
        for &inst in func.blocks.values().flat_map(|block| &block.insts) {
            func[inst].op.for_each_entity(&mut |entity| entities.push(entity));
            match func[inst].op {
                Op::Invoke(InvokeKind::Virtual | InvokeKind::Interface, _, method) => {
                    dispatched.push(method);
                }
                Op::String(_) => entities.extend(world.string_class().map(Entity::Class)),
                _ => {}
            }
        }
        let class_of = |entity: &Entity| match *entity {
            Entity::Class(class) => Some(class),
            Entity::Method(method) => Some(world.method(method).class),
            _ => None,
        };
        let mut classes = Vec::from_iter(entities.iter().filter_map(class_of));
        classes.sort_unstable();
        classes.dedup();
        let is_interface = |&class: &ClassId| world.class(class).shape == Shape::Interface;
        let interfaces = Vec::from_iter(classes.iter().copied().filter(is_interface));

        let mut writer = Writer { seen: self, world, names, interfaces, text: String::new() };
        writer.interfaces.clone().into_iter().for_each(|class| writer.class(class));
        classes.iter().for_each(|&class| writer.class(class));
        for entity in entities {
            if let Entity::Method(method) = entity {
                writer.method(method);
            }
        }
        // A call's target is known wherever its receiver's class is, which the function must name.
        for method in dispatched {
            classes.iter().for_each(|&class| writer.dispatch(method, class));
        }
        writer.text
    }
}

struct Writer<'a> {
    seen: &'a mut Declarations,
    world: &'a dyn World,
    names: Names<'a>,
    /// Those that the function names. A world does not list the interfaces of a class.
    interfaces: Vec<ClassId>,
    text: String,
}

impl Writer<'_> {
    fn line(&mut self, head: impl Display, facts: &[impl Display], entity: Entity) {
        let facts = String::from_iter(facts.iter().map(|fact| format!(" {fact}")));
        let comment = (self.names)(entity).map(|name| format!("  // {name}")).unwrap_or_default();
        writeln!(self.text, "{head}{facts}{comment}").expect("a String takes any text");
    }

    fn class(&mut self, class: ClassId) {
        if !self.seen.classes.insert(class) {
            return;
        }
        let ClassInfo {
            index,
            address,
            parent,
            component,
            element,
            shape,
            initialized,
            has_initializer,
            finalizable,
            provenance,
            usual_position,
        } = self.world.class(class);
        parent.into_iter().chain(component).for_each(|other| self.class(other));
        let mut facts = vec![index.map_or(ClassFact::NoIndex, ClassFact::Index)];
        facts.extend(parent.map(ClassFact::Parent));
        facts.extend(component.map(ClassFact::Component));
        facts.extend(element.map(ClassFact::Element));
        if shape != Shape::Interface {
            let implemented =
                self.interfaces.iter().filter(|&&it| self.world.is_subtype(class, it));
            let declared = implemented.filter(|it| self.seen.classes.contains(it));
            facts.extend(declared.map(|&interface| ClassFact::Implements(interface)));
        }
        facts.extend(address.map(ClassFact::Address));
        let flags = [
            (shape != Shape::Class, ClassFact::Shape(shape)),
            (usual_position != 0, ClassFact::UsualPosition(usual_position)),
            (initialized, ClassFact::Initialized),
            (!has_initializer, ClassFact::Silent),
            (finalizable, ClassFact::Finalizable),
            (provenance == Provenance::Guardable, ClassFact::Replaceable),
            (provenance == Provenance::Unguardable, ClassFact::Unguardable),
            (self.world.string_class() == Some(class), ClassFact::String),
        ];
        facts.extend(those_that_hold(flags));
        self.line(format_args!("{class}:"), &facts, Entity::Class(class));
    }

    fn method(&mut self, method: MethodId) {
        if !self.seen.methods.insert(method) {
            return;
        }
        let MethodInfo {
            class,
            named_class,
            address,
            vtable_index,
            other_file,
            stock_code,
            is_linkable,
            is_final,
            calls,
            size,
        } = self.world.method(method);
        self.class(class);
        self.class(named_class);
        let mut facts = Vec::from_iter(address.map(MethodFact::Address));
        facts.extend(those_that_hold([
            (named_class != class, MethodFact::NamedIn(named_class)),
            (vtable_index != 0, MethodFact::Vtable(vtable_index)),
            (other_file && stock_code, MethodFact::Boot),
            (other_file && !stock_code, MethodFact::OtherFile),
            (is_linkable, MethodFact::Linkable),
            (is_final, MethodFact::Final),
            (!is_final, MethodFact::Open),
            (!calls, MethodFact::Leaf),
            (true, MethodFact::Size(size)),
        ]));

        let guess = if is_final { None } else { self.world.guess(method) };
        let mut likely = Vec::new();
        match guess {
            Some(Guess::SameFile(target)) => facts.push(MethodFact::SameFile(target)),
            Some(Guess::Classes(first, second)) => likely.extend([first].into_iter().chain(second)),
            None => {}
        }
        likely.iter().for_each(|&class| self.class(class));
        facts.extend(likely.iter().map(|&class| MethodFact::Likely(class)));

        let name = self.world.boot_name(method).map(|parts| parts.map(String::from_utf8_lossy));
        let name = name.map(|parts| format!(" \"{}\"", parts.join(" "))).unwrap_or_default();
        self.line(format_args!("{method}: {class}{name}"), &facts, Entity::Method(method));
        if let Some(Guess::SameFile(target)) = guess {
            self.method(target);
        }
        likely.into_iter().for_each(|class| self.dispatch(method, class));
    }

    fn dispatch(&mut self, method: MethodId, class: ClassId) {
        let world = self.world;
        if !world.method(method).is_final
            && world.class(class).shape != Shape::Interface
            && world.is_subtype(class, world.method(method).class)
            && self.seen.dispatches.insert((method, class))
            && let Some(target) = world.dispatch(method, class)
        {
            self.method(target);
            let line = Dispatch::Reaches(method, class, target);
            writeln!(self.text, "{line}").expect("a String takes any text");
        }
    }
}

fn those_that_hold<T>(facts: impl IntoIterator<Item = (bool, T)>) -> impl Iterator<Item = T> {
    facts.into_iter().filter(|(holds, _)| *holds).map(|(_, fact)| fact)
}

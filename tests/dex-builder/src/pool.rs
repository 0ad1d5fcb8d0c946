//! The sorted tables of strings, types, prototypes, fields and methods.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use crate::syntax::*;

/// Distinct items in the file's order.
pub struct Table<T> {
    pub items: Vec<T>,
    indices: HashMap<T, u32>,
}

impl<T: Clone + Eq + Hash> Table<T> {
    fn sorted<K: Ord>(items: HashSet<T>, key: impl FnMut(&T) -> K) -> Self {
        let mut items = Vec::from_iter(items);
        items.sort_by_cached_key(key);
        Self { indices: items.iter().cloned().zip(0..).collect(), items }
    }

    pub fn index(&self, item: &T) -> u32 {
        self.indices[item]
    }
}

pub struct Pool<'a> {
    pub strings: Table<Text>,
    pub types: Table<&'a str>,
    pub prototypes: Table<(&'a str, Vec<&'a str>)>,
    pub fields: Table<Member<'a>>,
    pub methods: Table<Member<'a>>,
}

pub fn shorty((result, parameters): &(&str, Vec<&str>)) -> Text {
    let letter = |ty: &&str| ty.bytes().next().filter(|&c| c != b'[').unwrap_or(b'L').into();
    [result].into_iter().chain(parameters).map(letter).collect()
}

impl<'a> Pool<'a> {
    pub fn of(classes: &[Class<'a>]) -> Self {
        let (mut strings, mut types) = (HashSet::new(), HashSet::new());
        let (mut fields, mut methods) = (HashSet::new(), HashSet::new());
        for class in classes {
            types.extend([class.descriptor, class.superclass]);
            types.extend(&class.interfaces);
            strings.extend(class.source.clone());
            fields.extend(class.fields.iter().map(|field| field.member));
            methods.extend(class.methods.iter().map(|method| method.member));
            let mut operands = Vec::from_iter(class.fields.iter().flat_map(|field| &field.value));
            for (_, item) in class.methods.iter().flat_map(|method| &method.items) {
                match item {
                    Item::Catch { ty, .. } => types.extend(ty),
                    Item::Instruction { operand, .. } => operands.extend(operand),
                    _ => {}
                }
            }
            for operand in operands {
                match operand {
                    Operand::String(string) => strings.insert(string.clone()),
                    Operand::Type(ty) => types.insert(ty),
                    Operand::Field(field) => fields.insert(*field),
                    Operand::Method(method) => methods.insert(*method),
                    Operand::Number(_) | Operand::Label(_) => continue,
                };
            }
        }
        let prototypes: HashSet<_> = methods.iter().map(Member::prototype).collect();
        for prototype in &prototypes {
            strings.insert(shorty(prototype));
            types.insert(prototype.0);
            types.extend(&prototype.1);
        }
        types.extend(fields.iter().map(|field| field.ty));
        for member in fields.iter().chain(&methods) {
            types.insert(member.class);
            strings.insert(text(member.name));
        }
        strings.extend(types.iter().map(|ty| text(ty)));

        let types = Table::sorted(types, |ty| text(ty));
        let prototypes = Table::sorted(prototypes, |(result, parameters)| {
            Vec::from_iter([result].into_iter().chain(parameters).map(|ty| types.index(ty)))
        });
        let owner_and_name = |member: &Member<'a>| (types.index(&member.class), text(member.name));
        Self {
            strings: Table::sorted(strings, Text::clone),
            fields: Table::sorted(fields, |field| (owner_and_name(field), types.index(&field.ty))),
            methods: Table::sorted(methods, |method| {
                (owner_and_name(method), prototypes.index(&method.prototype()))
            }),
            types,
            prototypes,
        }
    }

    /// The index that an operand stands for, if it is a reference.
    pub fn index(&self, operand: &Operand<'a>) -> Option<u32> {
        match operand {
            Operand::String(string) => Some(self.strings.index(string)),
            Operand::Type(ty) => Some(self.types.index(ty)),
            Operand::Field(field) => Some(self.fields.index(field)),
            Operand::Method(method) => Some(self.methods.index(method)),
            Operand::Number(_) | Operand::Label(_) => None,
        }
    }
}

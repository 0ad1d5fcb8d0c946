//! Classes, strings and type tests.

use art_abi::Entrypoint;
use art_abi::layout::{array, class, method};

use super::{Lowering, call};
use crate::analysis::ClassState;
use crate::{
    Builder, ClassId, ClassRef, Cond, Need, Op, Provenance, Region, Shape, Thunk, Type, Value,
};

/// What a thunk's dex cache index has added to it, so that it can address the slot by itself.
pub(super) const CACHE_BIAS: i32 = array::DATA / 4;

/// The index that a thunk takes for a slot of the dex cache.
pub(super) fn cache_index(b: &mut Builder<'_>, index: u32) -> Value {
    b.int(index as i32 + CACHE_BIAS)
}

/// The offset in a `Method*` of the dex cache array that an entrypoint fills.
pub(super) fn cache_filled_by(entrypoint: Entrypoint) -> i32 {
    match entrypoint {
        Entrypoint::ResolveString => method::STRINGS,
        _ => method::RESOLVED_TYPES,
    }
}

/// Reads a slot of the dex cache array at offset `cache` of the function's `Method*`.
fn peek(b: &mut Builder<'_>, cache: i32, index: u32) -> Value {
    let own = b.argument(0, Type::Ref);
    let cache = b.meta(own, &[cache]);
    b.load(Region::Cache, Type::Ref, cache, array::element(index))
}

impl Lowering<'_> {
    pub(super) fn type_index(&self, class: ClassId) -> u32 {
        self.world
            .class(class)
            .index
            .expect("the frontend names only classes that it can reach")
            .into()
    }

    /// A class object that needs no dex cache: one of the boot image, the method's own, or its
    /// parent. It is loaded, but perhaps not initialised.
    fn class_at_hand(&self, b: &mut Builder<'_>, class: ClassId) -> Option<Value> {
        if let Some(address) = self.world.class(class).address {
            return Some(b.image_object(address));
        }
        let own = self.world.method(b.header.method?).class;
        let path: &[i32] = if class == own {
            &[method::DECLARING_CLASS]
        } else if Some(class) == self.world.class(own).parent {
            &[method::DECLARING_CLASS, class::SUPER]
        } else {
            return None;
        };
        let method = b.argument(0, Type::Ref);
        Some(b.meta(method, path))
    }

    /// Whether the table of static storage takes the class only if it has not been replaced.
    fn vets(&self, class: ClassId) -> bool {
        self.world.class(class).provenance == Provenance::Guardable
    }

    pub(super) fn class(&self, b: &mut Builder<'_>, named: ClassRef, need: Need) -> Value {
        let class = match named {
            ClassRef::Resolved(class) | ClassRef::Ready(class) => class,
            ClassRef::Unresolved(index) => {
                let index = b.int(index.into());
                let resolve = Thunk::Preserving(Entrypoint::InitializeTypeAndVerifyAccess);
                return call(b, resolve, Type::Ref, &[index]);
            }
        };
        let needed = ClassState::needed_by(need);
        let is_ready = named.is_ready() || self.classes.has_reached(class, needed);
        if (is_ready || needed == ClassState::Loaded)
            && let Some(object) = self.class_at_hand(b, class)
        {
            return object;
        }
        let index = self.type_index(class);
        match need {
            // Whatever has made the class ready has resolved its index.
            _ if is_ready => peek(b, method::RESOLVED_TYPES, index),
            Need::IfResolved => peek(b, method::RESOLVED_TYPES, index),
            Need::IfInitialized | Need::IfTrusted => peek(b, method::STATIC_STORAGE, index),
            Need::Resolve => {
                let thunk = Thunk::Resolve(Entrypoint::InitializeType);
                self.look_up(b, method::RESOLVED_TYPES, index, thunk)
            }
            Need::Initialize => {
                self.look_up(b, method::STATIC_STORAGE, index, Thunk::Initialize(self.vets(class)))
            }
        }
    }

    pub(super) fn trust(&self, b: &mut Builder<'_>, class: ClassId) -> Value {
        let index = cache_index(b, self.type_index(class));
        call(b, Thunk::Trust(self.vets(class)), Type::Void, &[index])
    }

    pub(super) fn string(&self, b: &mut Builder<'_>, index: u32) -> Value {
        let index = cache_index(b, index);
        call(b, Thunk::Resolve(Entrypoint::ResolveString), Type::Ref, &[index])
    }

    pub(super) fn string_if_resolved(&self, b: &mut Builder<'_>, index: u32) -> Value {
        peek(b, method::STRINGS, index)
    }

    /// Calls `thunk` for a slot of the dex cache; in a loop, only if the slot is empty.
    fn look_up(&self, b: &mut Builder<'_>, cache: i32, index: u32, thunk: Thunk) -> Value {
        let biased = cache_index(b, index);
        if !self.in_loop {
            return call(b, thunk, Type::Ref, &[biased]);
        }
        let (cached, miss) = (peek(b, cache, index), b.cold_block());
        let (join, result) = b.join_block(Type::Ref);
        b.exit_if_zero(Cond::Eq, cached, miss);
        b.jump(join, &[cached]);
        b.block = miss;
        let resolved = call(b, thunk, Type::Ref, &[biased]);
        b.jump(join, &[resolved]);
        b.block = join;
        result.expect("the join has a parameter")
    }

    pub(super) fn check_store(&self, b: &mut Builder<'_>, inst: Value) -> Value {
        let operands @ [array, _] = b.operands(inst);
        let in_thunk = |b: &mut Builder<'_>| call(b, Thunk::CheckStore, Type::Void, &operands);
        let Some(&sufficient) = b.args(inst).get(2).filter(|_| self.hot) else {
            return in_thunk(b);
        };
        let (actual, passed, other) = (b.class_of(array), b.new_block(), b.cold_block());
        b.end(Op::Branch(Cond::Ne), &[actual, sufficient], &[other.into(), passed.into()]);
        b.block = other;
        let check = in_thunk(b);
        b.jump(passed, &[]);
        b.block = passed;
        check
    }

    /// `check-cast` if it `throws`, else `instance-of`.
    pub(super) fn type_test(
        &self,
        b: &mut Builder<'_>,
        class: ClassRef,
        object: Value,
        throws: bool,
    ) -> Value {
        let ty = if throws { Type::Void } else { Type::I32 };
        let Some(class) = class.known() else {
            let class = self.class(b, class, Need::Resolve);
            return call(b, Thunk::TypeTest(Shape::Any, throws), ty, &[object, class]);
        };
        let info = self.world.class(class);
        let shape = match info.shape {
            Shape::Interface if self.hot => Shape::InterfaceAt(info.usual_position),
            shape => shape,
        };
        let in_thunk = |b: &mut Builder<'_>| match self.class_at_hand(b, class) {
            Some(class) => call(b, Thunk::TypeTest(shape, throws), ty, &[object, class]),
            None => {
                let index = cache_index(b, self.type_index(class));
                call(b, Thunk::CachedTypeTest(shape, throws), ty, &[object, index])
            }
        };
        let surely = info.shape == Shape::Exact && info.address.is_some() && !throws;
        if !self.hot || info.shape == Shape::Interface || !(self.in_loop || surely || throws) {
            return in_thunk(b);
        }
        // Most objects that pass are of the very class.
        let (join, result) = b.join_block(ty);
        let [no, yes] = [0, 1].map(|answer| {
            let answer = b.int(answer);
            b.edge(join, result.map(|_| answer).as_slice())
        });
        b.exit_if_zero(Cond::Eq, object, no);
        let expected = self.class(b, ClassRef::Resolved(class), Need::IfResolved);
        let actual = b.class_of(object);
        let other = if throws { b.cold_block() } else { b.new_block() };
        b.end(Op::Branch(Cond::Ne), &[actual, expected], &[other.into(), yes]);
        b.block = other;
        let answer = if surely { b.int(0) } else { in_thunk(b) };
        b.jump(join, result.map(|_| answer).as_slice());
        b.block = join;
        result.unwrap_or(answer)
    }
}

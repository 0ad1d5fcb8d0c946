//! Classes, strings, allocation and type tests.

use art_abi::Entrypoint;
use art_abi::layout::{array, class, method};

use super::{Lowering, call};
use crate::{Builder, ClassId, ClassRef, Cond, Need, Op, Region, Shape, Thunk, Type, Value};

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
        Entrypoint::InitializeStaticStorage => method::STATIC_STORAGE,
        _ => method::RESOLVED_TYPES,
    }
}

fn peek(b: &mut Builder<'_>, entrypoint: Entrypoint, index: u32) -> Value {
    let own = b.argument(0, Type::Ref);
    let cache = b.meta(own, &[cache_filled_by(entrypoint)]);
    b.load(Region::Cache, Type::Ref, cache, array::element(index))
}

impl Lowering<'_> {
    fn type_index(&self, class: ClassId) -> u32 {
        self.world
            .class(class)
            .index
            .expect("the frontend names only classes that it can reach")
            .into()
    }

    /// A class that needs no dex cache: one of the boot image, the method's own, or its parent.
    fn class_at_hand(
        &self,
        b: &mut Builder<'_>,
        class: ClassId,
        initialized: bool,
    ) -> Option<Value> {
        let info = self.world.class(class);
        if let Some(address) = info.address.filter(|_| info.initialized || !initialized) {
            return Some(b.image_object(address));
        }
        let own = self.world.method(b.header.method?).class;
        let path: &[i32] = match () {
            () if class == own => &[method::DECLARING_CLASS],
            () if Some(class) == self.world.class(own).parent => {
                &[method::DECLARING_CLASS, class::SUPER]
            }
            () => return None,
        };
        let method = b.argument(0, Type::Ref);
        Some(b.meta(method, path))
    }

    pub(super) fn class(&self, b: &mut Builder<'_>, class: ClassRef, need: Need) -> Value {
        let class = match class {
            ClassRef::Resolved(class) => class,
            ClassRef::Unresolved(index) => {
                let index = b.int(index.into());
                let resolve = Thunk::Preserving(Entrypoint::InitializeTypeAndVerifyAccess);
                return call(b, resolve, Type::Ref, &[index]);
            }
        };
        let initialized = matches!(need, Need::Initialize | Need::IfInitialized);
        if let Some(value) = self.class_at_hand(b, class, initialized) {
            return value;
        }
        let entrypoint = if initialized {
            Entrypoint::InitializeStaticStorage
        } else {
            Entrypoint::InitializeType
        };
        match need {
            Need::Resolve | Need::Initialize => self.resolve(b, entrypoint, self.type_index(class)),
            Need::IfResolved | Need::IfInitialized => peek(b, entrypoint, self.type_index(class)),
        }
    }

    pub(super) fn string(&self, b: &mut Builder<'_>, index: u32) -> Value {
        self.resolve(b, Entrypoint::ResolveString, index)
    }

    /// Reads a dex cache slot, which `entrypoint` fills if it is empty.
    fn resolve(&self, b: &mut Builder<'_>, entrypoint: Entrypoint, index: u32) -> Value {
        let biased = cache_index(b, index);
        if !self.in_loop || entrypoint == Entrypoint::ResolveString {
            return call(b, Thunk::Resolve(entrypoint), Type::Ref, &[biased]);
        }
        let (cached, miss) = (peek(b, entrypoint, index), b.cold_block());
        let (join, result) = b.join_block(Type::Ref);
        b.exit_if_zero(Cond::Eq, cached, miss);
        b.jump(join, &[cached]);
        b.block = miss;
        let resolved = call(b, Thunk::Resolve(entrypoint), Type::Ref, &[biased]);
        b.jump(join, &[resolved]);
        b.block = join;
        result.expect("the join has a parameter")
    }

    pub(super) fn allocate(&self, b: &mut Builder<'_>, inst: Value) -> Value {
        use Entrypoint::*;
        let (class, entrypoints) = match b[inst].op {
            Op::NewArray(class, false) => (class, [AllocArray, AllocArrayWithAccessCheck]),
            Op::NewArray(class, true) => {
                (class, [CheckAndAllocArray, CheckAndAllocArrayWithAccessCheck])
            }
            Op::New(class) => (class, [AllocObject, AllocObjectWithAccessCheck]),
            op => unreachable!("{op} allocates nothing"),
        };
        let (index, entrypoint) = match class {
            ClassRef::Resolved(class) => (self.type_index(class), entrypoints[0]),
            ClassRef::Unresolved(index) => (index.into(), entrypoints[1]),
        };
        let index = b.int(index as i32);
        let args = [index, b.args(inst).first().copied().unwrap_or(index)];
        call(b, Thunk::Allocate(entrypoint), Type::Ref, &args[..1 + b.args(inst).len()])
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
        let ClassRef::Resolved(class) = class else {
            let class = self.class(b, class, Need::Resolve);
            return call(b, Thunk::TypeTest(Shape::Any, throws), ty, &[object, class]);
        };
        let info = self.world.class(class);
        let in_thunk = |b: &mut Builder<'_>| match self.class_at_hand(b, class, false) {
            Some(class) => call(b, Thunk::TypeTest(info.shape, throws), ty, &[object, class]),
            None => {
                let index = cache_index(b, self.type_index(class));
                call(b, Thunk::CachedTypeTest(info.shape, throws), ty, &[object, index])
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

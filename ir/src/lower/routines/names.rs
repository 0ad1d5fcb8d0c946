//! Chooses the routine for a call.

use art_abi::layout::object;

use super::{Access, Amount, BuilderMethod, Rounding, Routine, Variable};
use crate::analysis::exact_class;
use crate::lower::Lowering;
use crate::{Function, MethodId, Pass, Type, Value, Width};

impl Lowering<'_> {
    /// The routine that can stand in for `call`, which surely reaches `method`.
    pub(in crate::lower) fn routine(
        &self,
        func: &Function,
        call: Value,
        method: MethodId,
    ) -> Option<Routine> {
        if !self.passes.has(Pass::Intrinsics) {
            return None;
        }
        match find(self.world.boot_name(method)?)? {
            Routine::ArrayCopy => {
                let [source, _, target] = func.operands(call);
                let width = |array| {
                    let refined = self.refined.filter(|it| it.0 == array).map(|(_, class)| class);
                    self.world.class(exact_class(func, self.world, array).or(refined)?).element
                };
                let width = width(source).or_else(|| width(target));
                Some(width.map_or(Routine::ArrayCopy, |it| Routine::ArrayCopyOf(it.unsigned())))
            }
            Routine::Clone | Routine::Build(..) if !self.passes.has(Pass::FastAllocation) => None,
            Routine::Build(..) if self.machine.text_classes.is_none() => None,
            // The value must be the only field, for us to know where it is.
            routine @ Routine::Atomic(Variable::Boxed, _, ty) => {
                let size = self.world.instance_size(self.world.method(method).class)?;
                (size == object::SIZE as u32 + 4 * ty.words()).then_some(routine)
            }
            routine => Some(routine),
        }
    }
}

impl Routine {
    /// Whether a boot method has a routine.
    pub(crate) fn stands_in_for(name: [&[u8]; 3]) -> bool {
        find(name).is_some()
    }

    /// Whether a boot method is a string builder's that has a routine, which beats any part of its
    /// body that could be inlined.
    pub(crate) fn builds_strings(name: [&[u8]; 3]) -> bool {
        matches!(find(name), Some(Self::Build(..)))
    }
}

/// Looks a method up by its class, name and shorty.
fn find([class, name, shorty]: [&[u8]; 3]) -> Option<Routine> {
    use Routine::*;
    Some(match (class, name, shorty) {
        (b"Ljava/lang/System;", b"arraycopy", b"VLILII") => ArrayCopy,
        (b"Ljava/lang/Object;", b"clone", b"L") => Clone,
        (b"Ljava/lang/String;", ..) => match (name, shorty) {
            (b"indexOf", b"II") => IndexOf(false),
            (b"indexOf" | b"fastIndexOf", b"III") => IndexOf(true),
            (b"compareTo", b"IL") => CompareTo,
            (b"equals", b"ZL") => Equals,
            (b"hashCode", b"I") => Hash,
            (b"getChars" | b"_getChars", b"VIILI") => GetChars,
            _ => return None,
        },
        (b"Ljava/lang/StringBuilder;", ..) => Build(BuilderMethod::find(name, shorty)?, false),
        (b"Ljava/lang/StringBuffer;", ..) => {
            let method = BuilderMethod::find(name, shorty)?;
            Build(method, !method.is_constructor())
        }
        (b"Ljava/lang/Math;" | b"Ljava/lang/StrictMath;", ..) => match (name, shorty) {
            (b"floor", b"DD") => Integral(Rounding::Down),
            (b"ceil", b"DD") => Integral(Rounding::Up),
            (b"rint", b"DD") => Integral(Rounding::Even),
            (b"round", b"IF") => Round(Type::F32),
            (b"round", b"JD") => Round(Type::F64),
            _ => return None,
        },
        (b"Ljava/util/Arrays;", b"fill", &[b'V', b'L', letter]) => fill(letter, false),
        (b"Ljava/util/Arrays;", b"fill", &[b'V', b'L', b'I', b'I', letter]) => fill(letter, true),
        (b"Lsun/misc/Unsafe;", ..) => return unsafe_method(name, shorty),
        _ => {
            return atomic_method(
                class.strip_prefix(b"Ljava/util/concurrent/atomic/Atomic")?,
                name,
            );
        }
    })
}

fn fill(letter: u8, range: bool) -> Routine {
    let (ty, width) = match letter {
        b'Z' | b'B' => (Type::I32, Width::U8),
        b'C' | b'S' => (Type::I32, Width::U16),
        b'I' | b'F' => (Type::I32, Width::W32),
        b'J' | b'D' => (Type::I64, Width::W64),
        _ => (Type::Ref, Width::W32),
    };
    Routine::Fill(ty, width, range)
}

/// The names have the form `putIntVolatile`, and the arguments start with an object and an offset.
fn unsafe_method(name: &[u8], shorty: &[u8]) -> Option<Routine> {
    let name = str::from_utf8(name).ok().filter(|_| shorty[1..].starts_with(b"LJ"))?;
    let types = [("Int", Type::I32), ("Long", Type::I64), ("Object", Type::Ref)];
    let (parts, ty) =
        types.into_iter().find_map(|(word, ty)| Some((name.split_once(word)?, ty)))?;
    let access = match parts {
        ("get", "") => Access::GetPlain,
        ("get", "Volatile") => Access::Get,
        ("put", "") => Access::SetPlain,
        ("put", "Volatile") => Access::Set,
        ("putOrdered", "") => Access::SetOrdered,
        ("compareAndSwap", "") => Access::CompareAndSet,
        _ => return None,
    };
    Some(Routine::Atomic(Variable::AtOffset, access, ty))
}

fn atomic_method(kind: &[u8], name: &[u8]) -> Option<Routine> {
    let ty = match kind {
        b"Integer;" => Type::I32,
        b"Long;" => Type::I64,
        b"Reference;" => Type::Ref,
        _ => return None,
    };
    let access = match name {
        b"get" => Access::Get,
        b"set" => Access::Set,
        b"lazySet" => Access::SetOrdered,
        b"compareAndSet" | b"weakCompareAndSet" => Access::CompareAndSet,
        b"getAndSet" => Access::GetAndSet,
        b"getAndIncrement" => Access::GetAndAdd(Amount::Constant(1)),
        b"getAndDecrement" => Access::GetAndAdd(Amount::Constant(-1)),
        b"getAndAdd" => Access::GetAndAdd(Amount::Argument),
        b"incrementAndGet" => Access::AddAndGet(Amount::Constant(1)),
        b"decrementAndGet" => Access::AddAndGet(Amount::Constant(-1)),
        b"addAndGet" => Access::AddAndGet(Amount::Argument),
        _ => return None,
    };
    Some(Routine::Atomic(Variable::Boxed, access, ty))
}

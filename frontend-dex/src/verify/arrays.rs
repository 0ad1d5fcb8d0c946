//! The array instructions.

use super::checker::{Checked, Checker};
use super::types::Ty;
use super::{Fact, Severity};
use crate::dex::{Args, NumType, Reg, TypeIdx, ValueKind};
use crate::link::ClassId;

fn array_of(kind: ValueKind) -> &'static str {
    match kind {
        ValueKind::Single => "int[] or float[]",
        ValueKind::Wide => "long[] or double[]",
        ValueKind::Object => "an array of references",
        ValueKind::Boolean => "boolean[]",
        ValueKind::Byte => "byte[]",
        ValueKind::Char => "char[]",
        ValueKind::Short => "short[]",
    }
}

impl Checker<'_> {
    /// The type of the elements of `array`, or `None` if it is null.
    #[inline]
    fn elements(&mut self, array: Reg) -> Checked<Option<Ty>> {
        let held = self.get(array);
        let element = match self.scope.component(held) {
            Some(element) => element,
            None if held == Ty::Zero => {
                self.facts[self.at] = Fact::NullArray;
                return Ok(None);
            }
            // The device may know these classes, and find that they are all arrays.
            None if held == Ty::Unknown => {
                self.defer(Severity::Linkage, self.mismatch(array, "an array"));
                Ty::Unknown
            }
            None => return self.misused(array, "an array"),
        };
        self.facts[self.at] = match element {
            Ty::Int(_) => Fact::Element(NumType::Int),
            Ty::Float => Fact::Element(NumType::Float),
            Ty::LongLow => Fact::Element(NumType::Long),
            Ty::DoubleLow => Fact::Element(NumType::Double),
            _ => self.scope.class_of(held).map_or(Fact::None, Fact::Class),
        };
        Ok(Some(element))
    }

    #[inline]
    fn indexed(&mut self, kind: ValueKind, array: Reg, index: Reg) -> Checked<Option<Ty>> {
        self.int(index)?;
        match self.elements(array)? {
            Some(element) if element.value_kind() != kind => self.misused(array, array_of(kind)),
            element => Ok(element),
        }
    }

    pub fn array_length(&mut self, dst: Reg, array: Reg) -> Checked {
        self.unjudged(|this| this.reference(array))?;
        self.elements(array)?;
        self.set(dst, Ty::INT);
        Ok(())
    }

    #[inline]
    pub fn array_get(&mut self, kind: ValueKind, dst: Reg, array: Reg, index: Reg) -> Checked {
        let zero = if kind == ValueKind::Wide { Ty::ConstLow } else { Ty::Zero };
        let element = self.indexed(kind, array, index)?;
        self.set(dst, element.unwrap_or(zero));
        Ok(())
    }

    #[inline]
    pub fn array_put(&mut self, kind: ValueKind, src: Reg, array: Reg, index: Reg) -> Checked {
        match self.indexed(kind, array, index)? {
            Some(_) if kind == ValueKind::Object => {
                let stored = self.reference(src)?;
                if let Fact::Class(array) = self.facts[self.at]
                    && self.surely_fits(stored, array)
                {
                    self.facts[self.at] = Fact::Fits(array);
                }
                Ok(())
            }
            Some(element) => self.store_primitive(src, element),
            None => self.unjudged(|this| {
                let held = this.get(src);
                let suits = match kind {
                    ValueKind::Object => held.is_reference_or_null(),
                    ValueKind::Wide => held.high_half().is_some(),
                    ValueKind::Single => held.is_single(),
                    _ => held.is_integral(),
                };
                if suits {
                    this.pair(src, held)
                } else {
                    this.misused(src, "another kind of value")
                }
            }),
        }
    }

    /// Any reference passes as an interface, so only superclasses tell for certain.
    fn surely_fits(&self, stored: Ty, array: ClassId) -> bool {
        let world = self.scope.world;
        array.component().is_some_and(|component| {
            Some(component) == world.object_class()
                || !world.flags(component.element()).is_interface()
                    && self.scope.class_of(stored).is_some_and(|class| {
                        class == component
                            || !class.is_array() && world.is_subclass(class, component)
                    })
        })
    }

    /// Checks a store to an element or field of the primitive type `declared`.
    #[inline]
    pub fn store_primitive(&mut self, src: Reg, declared: Ty) -> Checked {
        let held = self.get(src);
        if !held.is_usable_as(declared.widened()) {
            return self.misused(src, self.scope.describe(declared));
        }
        self.unjudged(|this| this.pair(src, held))
    }

    pub fn filled_new_array(&mut self, ty: TypeIdx, args: Args) -> Checked {
        let scope = self.scope;
        let array = self.named_type(ty)?;
        let Some(element) = scope.component(array) else {
            return self.reject(format_args!("{} is not an array type", scope.describe(array)));
        };
        if element.high_half().is_some() {
            return Err(self.stop(Severity::Doubt, "its elements cannot be longs or doubles"));
        }
        args.iter().try_for_each(|reg| self.expect(reg, element).map(drop))
    }

    pub fn fill_array(&mut self, array: Reg, payload: u32) -> Checked {
        let Some(element) = self.elements(array)? else { return Ok(()) };
        let needed = match element.value_kind() {
            ValueKind::Object => return self.misused(array, "an array of a primitive type"),
            ValueKind::Boolean | ValueKind::Byte => 1,
            ValueKind::Char | ValueKind::Short => 2,
            ValueKind::Single => 4,
            ValueKind::Wide => 8,
        };
        match self.code.array_data(payload).map_or(0, |data| data.width) {
            width if width == needed => Ok(()),
            width => self.misused(array, format_args!("an array of {width}-byte elements")),
        }
    }
}

//! Java's names for what the IR knows by number.

use ir::Entity;

use super::program::{Program, linked_class};
use crate::dex::{FieldIdx, MethodIdx, StringIdx, TypeIdx, names};
use crate::link::{Class, Field};

/// A longer string literal is cut.
const LONGEST_LITERAL: usize = 60;

impl Program<'_> {
    /// Such as `int Main.count`, or `"text"` for a string.
    pub fn java_name(&self, entity: Entity) -> Option<String> {
        let (world, dex) = (self.world, self.world.dex(self.world.current()));
        let field_at = |class, offset: i32, fields: fn(&Class) -> &[Field]| {
            let class = world.class(linked_class(class))?;
            let field = fields(class).iter().find(|field| field.offset as i32 == offset)?;
            Some(world.dex(class.dex).java_field(field.idx).to_string())
        };
        Some(match entity {
            Entity::Class(class) => world.java_class(linked_class(class)).to_string(),
            Entity::Method(method) => world.java_method(self.linked_method(method)).to_string(),
            Entity::InstanceField(class, offset) => {
                // A class object that is a constant or a block's parameter is not known for one.
                field_at(class, offset, Class::instance_fields)
                    .or_else(|| field_at(class, offset, Class::static_fields))?
            }
            Entity::StaticField(class, offset) => field_at(class, offset, Class::static_fields)?,
            Entity::String(index) => {
                let literal = names::quoted(dex.string(StringIdx(index))).to_string();
                match literal.char_indices().nth(LONGEST_LITERAL) {
                    Some((end, _)) => format!("{}...", &literal[..end]),
                    None => literal,
                }
            }
            Entity::UnresolvedClass(index) => dex.java_type(TypeIdx(index.into())).to_string(),
            Entity::UnresolvedMethod(index) => dex.java_method(MethodIdx(index.into())).to_string(),
            Entity::UnresolvedField(index) => dex.java_field(FieldIdx(index.into())).to_string(),
        })
    }
}

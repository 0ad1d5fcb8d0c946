//! The access flags of classes, fields and methods.

/// A class's, field's or method's flags, as the dex file has them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AccessFlags(pub u32);

macro_rules! flags {
    ($($constant:ident $test:ident $bit:literal $what:literal,)*) => {
        impl AccessFlags {$(
            #[doc = concat!("The flag of ", $what, ".")]
            pub const $constant: u32 = $bit;

            #[doc = concat!("Whether this is ", $what, ".")]
            #[inline]
            pub const fn $test(self) -> bool {
                self.0 & $bit != 0
            }
        )*}
    };
}

flags! {
    PUBLIC is_public 0x1 "something public",
    PRIVATE is_private 0x2 "a private member",
    PROTECTED is_protected 0x4 "a protected member",
    STATIC is_static 0x8 "a static member",
    FINAL is_final 0x10 "something final",
    SYNCHRONIZED is_synchronized 0x20 "a native method whose stub takes the lock",
    VOLATILE is_volatile 0x40 "a volatile field",
    NATIVE is_native 0x100 "a native method",
    INTERFACE is_interface 0x200 "an interface",
    ABSTRACT is_abstract 0x400 "an abstract class or method",
    CONSTRUCTOR is_constructor 0x1_0000 "an instance or class initialiser",
    DECLARED_SYNCHRONIZED is_declared_synchronized 0x2_0000 "a method written `synchronized`",
}

impl AccessFlags {
    /// Whether this is a method that calls reach without dispatch.
    #[inline]
    pub const fn is_direct(self) -> bool {
        self.0 & (Self::STATIC | Self::PRIVATE | Self::CONSTRUCTOR) != 0
    }

    /// Whether this is a `<clinit>` method.
    #[inline]
    pub const fn is_class_initializer(self) -> bool {
        self.is_static() && self.is_constructor()
    }
}

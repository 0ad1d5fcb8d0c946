//! A way round JNI for the natives that the stock compiler's boot code calls most.
//!
//! That code calls a native method's stub directly, so nothing can take the stub's place. But once
//! the stub has built its frame, it calls the thread's `JniMethodStart` entrypoint, and we replace
//! that along with the allocator's. The hook looks at the frame's method. For one that it knows, it
//! reads the arguments from their homes, does the work, and returns straight to the stub's caller.
//! For any other, or an unusual case, it goes on to the runtime as if nothing had happened.

use art_abi::Entrypoint;
use art_abi::layout::{class, method, sirt, thread};

use super::arrays::{Copying, copy_of_array, copy_of_object};
use super::strings::search;
use crate::lower::allocator::go_to_stock;
use crate::text::token_enum;
use crate::{Builder, Cond, Op, Region, Thunk, Type, Value};

token_enum! {
    /// A native method that the hook can do.
    pub enum Native {
        /// `System.arraycopy`
        ArrayCopy = "array_copy",
        /// `String.fastIndexOf`
        IndexOf = "index_of",
        /// `System.identityHashCode`
        IdentityHash = "identity_hash",
        /// `Object.internalClone`
        Clone = "clone",
    }
}

/// For each of [`Native::ALL`], the boot image's address of the method, if it is to be hooked.
pub type Natives = [Option<u32>; Native::ALL.len()];

/// Objects lie at multiples of 8.
const ADDRESS_SHIFT: i32 = 3;

impl Native {
    /// Every one, the most called first.
    pub const ALL: [Self; 4] = [Self::ArrayCopy, Self::IndexOf, Self::IdentityHash, Self::Clone];

    /// The descriptor of the method's class, and its name and shorty. Each is a direct method.
    pub fn name(self) -> [&'static str; 3] {
        match self {
            Self::ArrayCopy => ["Ljava/lang/System;", "arraycopy", "VLILII"],
            Self::IndexOf => ["Ljava/lang/String;", "fastIndexOf", "III"],
            Self::IdentityHash => ["Ljava/lang/System;", "identityHashCode", "IL"],
            Self::Clone => ["Ljava/lang/Object;", "internalClone", "L"],
        }
    }

    /// The body of [`Thunk::NativeHook`].
    pub(in crate::lower) fn build_hook(b: &mut Builder<'_>, natives: Natives) {
        let [thread] = b.words();
        let frame = b.thread_word(thread::TOP_FRAME);
        let method = b.word(frame, 0);
        let other = b.aside(|b| go_to_stock(b, Entrypoint::JniMethodStart, &[thread]));
        // Five bits of the address turn most other methods away at once.
        let bit = |address: u32| 1 << (address >> ADDRESS_SHIFT & 31);
        let wanted = natives.into_iter().flatten().map(bit).fold(0, |bits, bit| bits | bit);
        let position = b.ushr(method, ADDRESS_SHIFT);
        let shifted = b.ushr(wanted, position);
        let is_wanted = b.and(shifted, 1);
        b.leave_if(is_wanted, Cond::Eq, 0, other);
        for (native, address) in Self::ALL.into_iter().zip(natives) {
            let Some(address) = address else { continue };
            let known = b.aside(|b| {
                let size = b.word(method, method::FRAME_SIZE);
                let end = b.add(frame, size);
                b.go_to_thunk(Thunk::Native(native), &[thread, end]);
            });
            b.leave_if(method, Cond::Eq, address as i32, known);
        }
        b.jump(other, &[]);
    }

    /// The body of [`Thunk::Native`].
    pub(in crate::lower) fn build(self, b: &mut Builder<'_>) {
        let [thread, end] = b.words();
        let real = b.aside(|b| go_to_stock(b, Entrypoint::JniMethodStart, &[thread]));
        let argument =
            |b: &mut Builder<'_>, word: u16, ty| b.load(Region::Raw, ty, end, 4 * i32::from(word));
        match self {
            Self::ArrayCopy => {
                let copying = Copying::read(|word, ty| argument(b, word, ty));
                copying.build(b, None, real, |b, thunk, args| {
                    let nothing = b.call_thunk(thunk, args);
                    leave(b, end, nothing);
                });
            }
            Self::IndexOf => {
                let [text, wanted, start] = [1, 2, 3].map(|word| argument(b, word, Type::I32));
                let index = search(b, text, wanted, start, real);
                leave(b, end, index);
            }
            Self::IdentityHash => {
                let address = argument(b, 1, Type::I32);
                leave(b, end, address);
            }
            Self::Clone => {
                let (original, is_object) = (argument(b, 1, Type::Ref), b.new_block());
                let class = b.class_of(original);
                let component = b.word(class, class::COMPONENT_TYPE);
                b.leave_if(component, Cond::Eq, 0, is_object);
                let copy = copy_of_array(b, original, component, real);
                leave(b, end, copy);
                b.block = is_object;
                let copy = copy_of_object(b, original, real);
                leave(b, end, copy);
            }
        }
    }
}

/// Unlinks the stub's table of references, and returns from the frame that ends at `end`.
fn leave(b: &mut Builder<'_>, end: Value, result: Value) {
    let table = b.thread_word(thread::TOP_SIRT);
    let older = b.word(table, sirt::LINK);
    b.effect(Op::StoreThread(thread::TOP_SIRT), &[older]);
    b.go_to_thunk(Thunk::LeaveNative, &[result, end]);
}

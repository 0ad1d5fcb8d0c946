//! Finishes the methods that have waited for the rest of their file, to share code with it.

use art_abi::code::CompiledMethod;
use backends::{Outlinable, Outliner, Stub};
use oat_writer::{EncodedMethod, MethodInput};
use rayon::prelude::*;

use super::class::ClassOutcome;

/// A compiled method whose code may still shrink.
pub(super) struct Pending {
    pub method: CompiledMethod<Stub>,
    pub outlinable: Outlinable,
}

/// Outlines what repeats among the classes' pending methods, and puts those in their places.
pub(super) fn finish(classes: &mut [ClassOutcome]) {
    let pending = classes.iter().flat_map(|class| &class.pending);
    let outliner = Outliner::new(pending.map(|(_, it)| (&it.method.code, &it.outlinable)));
    classes.par_iter_mut().with_min_len(16).for_each(|class| {
        for (position, pending) in std::mem::take(&mut class.pending) {
            let Pending { mut method, outlinable } = *pending;
            outliner.rewrite(&mut method, &outlinable);
            let encoded = EncodedMethod::new(&method).expect("the worker has checked its tables");
            class.methods[position] = MethodInput::Compiled(encoded);
        }
    });
}

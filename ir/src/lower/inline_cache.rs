//! Lets an interface call in a loop remember the method that it found on the trip before.
//!
//! The cache is two variables of the loop, so no other thread sees it and the file needs no writable
//! memory. Neither is a root, since classes and methods are never collected.
//!
//! ```text
//! if (receiver.class != cached_class) {
//!     found = find_interface(receiver.class, wanted);
//!     if (found == null) { the ordinary call, which resolves or throws; goto done; }
//!     cached_class = receiver.class;  cached_method = found;
//! }
//! call cached_method;
//! ```

use art_abi::layout::object;
use smallvec::SmallVec;

use super::call;
use crate::analysis::Cfg;
use crate::transform::SsaBuilder;
use crate::{Block, Builder, Cond, Function, Op, Region, Target, Thunk, Type, Value};

/// A cache that always starts a trip empty, until it is [connected](Self::connect).
pub(super) struct InlineCache {
    /// A block that dominates the loop, where the cache is emptied.
    before_loop: Block,
    /// The block whose jump passes the cached class and method to the test.
    reader: Block,
    /// The block that makes the call. Its parameters are the class and the method.
    writer: Block,
}

impl InlineCache {
    /// Builds the call, whose receiver is not null, and yields its result. `wanted` builds the
    /// interface's method, and `ordinary` the call without a cache.
    pub fn build(
        b: &mut Builder<'_>,
        before_loop: Block,
        invoke: Value,
        wanted: impl FnOnce(&mut Builder<'_>) -> Value,
        ordinary: impl FnOnce(&mut Builder<'_>) -> Value,
    ) -> (Self, Value) {
        let (ty, mut args) = (b[invoke].ty, SmallVec::<Value, 8>::from(b.args(invoke)));
        let (reader, test, writer) = (b.block, b.new_block(), b.new_block());
        let [cached, called] =
            [test, writer].map(|it| [(); 2].map(|()| b.add_param(it, Type::I32)));
        let (done, result) = b.join_block(ty);
        let finish = |b: &mut Builder<'_>, value| b.jump(done, result.map(|_| value).as_slice());
        let empty = b.int(0);
        b.jump(test, &[empty; 2]);

        b.block = test;
        let class = b.load(Region::Meta, Type::I32, args[0], object::CLASS);
        let miss = b.aside(|b| {
            let failed = b.aside(|b| {
                let value = ordinary(b);
                finish(b, value);
            });
            let wanted = wanted(b);
            let found = call(b, Thunk::FindInterface, Type::I32, &[class, wanted]);
            b.exit_if_zero(Cond::Eq, found, failed);
            b.jump(writer, &[class, found]);
        });
        b.exit_if(Cond::Ne, [class, cached[0]], miss);
        b.jump(writer, &cached);

        b.block = writer;
        args.insert(0, called[1]);
        let value = b.ins(Op::Call(Target::Method), ty, &args);
        finish(b, value);
        b.block = done;
        (Self { before_loop, reader, writer }, result.unwrap_or(value))
    }

    /// Carries the variables from one trip to the next.
    pub fn connect(&self, func: &mut Function, cfg: &Cfg, ssa: &mut SsaBuilder) {
        let empty = func.constant(Type::I32, 0);
        for variable in 0..2 {
            ssa.start(func, Type::I32);
            ssa.define(self.before_loop, empty);
            ssa.define(self.writer, func[self.writer].params[variable]);
            let in_handler = &mut |func: &mut Function, it| func.is_handler(it).then_some(empty);
            let value = ssa.value_at_start(func, cfg, self.reader, in_handler);
            let passed = func[self.reader].edges[0].args;
            func.list_mut(passed)[variable] = value;
        }
    }
}

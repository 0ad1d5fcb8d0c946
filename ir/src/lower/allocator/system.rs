//! Calls of the kernel and of `libart.so`.

use art_abi::fault::PAGE;
use art_abi::libart::{Symbol, space};
use art_abi::linux;

use super::Allocator;
use super::state::process;
use crate::lower::raw::Word;
use crate::{Block, Builder, Cond, Thunk, Value};

pub(super) const PAGE_SIZE: i32 = PAGE;

pub(super) fn system_call(b: &mut Builder<'_>, number: u8, args: &[Value]) -> Value {
    b.call_thunk(Thunk::SystemCall(number), args)
}

/// Yields pages of zeros, or leaves for `failed`.
pub(super) fn map(b: &mut Builder<'_>, pages: i32, failed: Block) -> Value {
    let args = [0, pages * PAGE_SIZE, linux::READ_WRITE, linux::PRIVATE_ANONYMOUS];
    let args = args.map(|arg| b.int(arg));
    let address = system_call(b, linux::MMAP2, &args);
    // An error is a small negative number.
    b.leave_if(address, Cond::Ugt, -PAGE_SIZE, failed);
    address
}

pub(super) fn unmap(b: &mut Builder<'_>, address: Value, pages: i32) {
    let size = b.int(pages * PAGE_SIZE);
    system_call(b, linux::MUNMAP, &[address, size]);
}

/// Reads a word from anywhere at all, and yields 0 in place of a fault.
pub(super) fn peek(b: &mut Builder<'_>, base: Value, offset: impl Word) -> Value {
    let address = b.add(base, offset);
    b.call_thunk(Allocator::Peek, &[address])
}

/// Like [`peek`], for a byte.
pub(super) fn peek_byte(b: &mut Builder<'_>, base: Value, offset: impl Word) -> Value {
    let address = b.add(base, offset);
    let word = peek(b, address, 0);
    // A shift counts modulo 32.
    let position = b.shl(address, 3);
    let shifted = b.ushr(word, position);
    b.and(shifted, 0xff)
}

/// The kernel reads a new signal mask before it looks at what to do with it. So a meaningless
/// request fails with `EINVAL` if the mask can be read, and with `EFAULT` if not. A kernel that
/// looked first would always say `EINVAL`: [`require_probing`] rules that out.
fn probe(b: &mut Builder<'_>, address: Value) -> Value {
    let [meaningless, none, size] = [-1, 0, linux::SIGNAL_SET_SIZE].map(|arg| b.int(arg));
    system_call(b, linux::RT_SIGPROCMASK, &[meaningless, address, none, size])
}

/// Leaves for `failed` unless the kernel tells us that the first page cannot be read.
pub(super) fn require_probing(b: &mut Builder<'_>, failed: Block) {
    let unmapped = b.int(linux::SIGNAL_SET_SIZE);
    let answer = probe(b, unmapped);
    b.leave_if(answer, Cond::Ne, linux::EFAULT, failed);
}

/// The body of [`Allocator::Peek`].
pub(super) fn peek_body(b: &mut Builder<'_>) {
    let [address] = b.words();
    let unreadable = b.aside(|b| b.finish(0));
    let mask = b.and(address, -linux::SIGNAL_SET_SIZE);
    let answer = probe(b, mask);
    b.leave_if(answer, Cond::Ne, linux::EINVAL, unreadable);
    let aligned = b.and(address, -4);
    let word = b.word(aligned, 0);
    b.finish(word);
}

/// Calls a function of the library.
pub(super) fn call(b: &mut Builder<'_>, process: Value, function: Symbol, args: &[Value]) -> Value {
    let pointer = b.add(process, process::symbol(function));
    b.call_thunk(Thunk::CallC(args.len() as u8), &[args, &[pointer]].concat())
}

/// Builds `body` to run under the lock of the space that objects come from. It must not leave.
pub(super) fn with_space_locked<T>(
    b: &mut Builder<'_>,
    process: Value,
    thread: Value,
    body: impl FnOnce(&mut Builder<'_>) -> T,
) -> T {
    let call_on_lock = |b: &mut Builder<'_>, function| {
        let space = b.word(process, process::SPACE);
        let lock = b.add(space, space::LOCK);
        call(b, process, function, &[lock, thread]);
    };
    call_on_lock(b, Symbol::Lock);
    let result = body(b);
    call_on_lock(b, Symbol::Unlock);
    result
}

//! The few system calls that compiled code makes. ARM and x86 give each of them the same number.

/// `getpid()`
pub const GETPID: u8 = 20;
/// `munmap(address, size)`
pub const MUNMAP: u8 = 91;
/// `sched_getscheduler(thread)`
pub const SCHED_GETSCHEDULER: u8 = 157;
/// `rt_sigprocmask(how, new, old, size)`
pub const RT_SIGPROCMASK: u8 = 175;
/// `mmap2(address, size, protection, flags, file, page)`
pub const MMAP2: u8 = 192;
/// `gettid()`
pub const GETTID: u8 = 224;

/// `PROT_READ | PROT_WRITE`
pub const READ_WRITE: i32 = 0x3;
/// `MAP_PRIVATE | MAP_ANONYMOUS`
pub const PRIVATE_ANONYMOUS: i32 = 0x22;
/// The size of the kernel's set of signals.
pub const SIGNAL_SET_SIZE: i32 = 8;

/// The result for a thread that does not exist.
pub const ESRCH: i32 = -3;
/// The result for an address that cannot be read.
pub const EFAULT: i32 = -14;
/// The result for a meaningless argument.
pub const EINVAL: i32 = -22;

/* What the library must agree on with the compiler and the runtime. A test compares these with the
 * constants of art-abi and oat-writer. */
#pragma once

#define STAMP 1
#define PAGE 4096
#define PROBE_DISTANCE 12288
#define FRAMED_BIAS 2
#define FRAMELESS_BIAS 1
#define BARE_FRAME 16

#define THREAD_THROW_NULL_POINTER 624
#define THREAD_THROW_STACK_OVERFLOW 628
#define METHOD_ACCESS_FLAGS 28

/* In an ELF file that oatmill has written. */
#define OAT_DATA_OFFSET 304

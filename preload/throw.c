/* Decides whether a fault stands for a check, and sends the thread to the entrypoint that an
 * explicit check would have called. The runtime does the rest, outside the signal handler. */
#include "internal.h"

#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)
#define THROW_NULL_POINTER TEXT(THREAD_THROW_NULL_POINTER)
#define THROW_STACK_OVERFLOW TEXT(THREAD_THROW_STACK_OVERFLOW)

/* Where the thread resumes. The signal's own frame lies just below the stack pointer, so only these
 * can push. The first two take the safepoint in a register that no throw needs. */
#pragma GCC visibility push(hidden)
extern const char build_frame_and_throw_null[], throw_null_at_safepoint[];
extern const char throw_null_in_caller[], throw_overflow_in_caller[];
#pragma GCC visibility pop

#if defined(__arm__)

__asm__(".pushsection .text; .balign 4; .arm\n"
        "build_frame_and_throw_null: push {r0, r1, r2, lr}\n"
        "throw_null_at_safepoint:    add lr, ip, #1\n"
        "throw_null_in_caller:       ldr pc, [r9, #" THROW_NULL_POINTER "]\n"
        "throw_overflow_in_caller:   ldr pc, [r9, #" THROW_STACK_OVERFLOW "]\n"
#ifdef __thumb__
        ".thumb\n"
#endif
        ".popsection");

enum { PUSHED_BY_CALL = 0, THUMB_AND_IT_STATE = 0x0600fc20 };

static uintptr_t entry_method(const ucontext_t *context) { return context->r0; }
static uintptr_t return_address(const ucontext_t *context) { return context->lr & ~1u; }

static void resume_at(ucontext_t *context, const char *code, uintptr_t safepoint) {
  context->pc = (uintptr_t)code;
  context->ip = safepoint;
  context->cpsr &= ~THUMB_AND_IT_STATE;
}

#else

__asm__(".pushsection .text\n"
        "build_frame_and_throw_null: push %eax; push %eax; push %eax\n"
        "throw_null_at_safepoint:    push %edx\n"
        "throw_null_in_caller:       jmp *%fs:" THROW_NULL_POINTER "\n"
        "throw_overflow_in_caller:   jmp *%fs:" THROW_STACK_OVERFLOW "\n"
        ".popsection");

enum { PUSHED_BY_CALL = 4 };

static uintptr_t entry_method(const ucontext_t *context) { return context->eax; }
static uintptr_t return_address(const ucontext_t *context) { return *(uintptr_t *)context->sp; }

static void resume_at(ucontext_t *context, const char *code, uintptr_t safepoint) {
  context->pc = (uintptr_t)code;
  context->edx = safepoint;
}

#endif

_Static_assert(BARE_FRAME == 16, "build_frame_and_throw_null builds four words");

/* The runtime takes an instance method's receiver from its home, and roots it. Null will do. */
static void clear_receiver(const ucontext_t *context) {
  enum { ACC_STATIC = 8 };
  uint32_t flags = *(uint32_t *)(entry_method(context) + METHOD_ACCESS_FLAGS);
  if (!(flags & ACC_STATIC)) *(uintptr_t *)(context->sp + PUSHED_BY_CALL + 4) = 0;
}

bool redirect_to_throw(uintptr_t address, ucontext_t *context) {
  uintptr_t pc = context->pc;
  const uint8_t *oat = stamped_file_at(pc);
  if (!oat) return false;
  if (address == context->sp - PROBE_DISTANCE) {
    resume_at(context, throw_overflow_in_caller, 0);
  } else if (address >= PAGE) {
    return false;
  } else if (is_safepoint(oat, pc + FRAMED_BIAS)) {
    resume_at(context, throw_null_at_safepoint, pc + FRAMED_BIAS);
  } else if (is_safepoint(oat, pc + FRAMELESS_BIAS)) {
    clear_receiver(context);
    resume_at(context, build_frame_and_throw_null, pc + FRAMELESS_BIAS);
  } else if (address == 0 && is_safepoint(oat, return_address(context))) {
    /* A thunk for virtual calls has read the class of null. */
    resume_at(context, throw_null_in_caller, 0);
  } else {
    return false;
  }
  return true;
}

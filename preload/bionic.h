/* The parts of Android 4.4's 32-bit libc that the library uses, so that it builds without an NDK. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Marks a function that takes the place of libc's. */
#define INTERPOSED __attribute__((visibility("default")))

enum { PROT_NONE = 0, PROT_READ = 1, PROT_WRITE = 2 };
enum { MAP_PRIVATE = 2, MAP_FIXED = 0x10, MAP_ANONYMOUS = 0x20 };
#define MAP_FAILED ((void *)-1)

enum { SIGSEGV = 11, SIG_BLOCK = 0, SIG_UNBLOCK = 1, SIG_SETMASK = 2 };
#define SA_SIGINFO 4u
#define SA_ONSTACK 0x08000000u
#define SA_RESTART 0x10000000u
#define SA_NODEFER 0x40000000u
#define SA_RESETHAND 0x80000000u
#define SIG_DFL ((sighandler_t)0)
#define SIG_IGN ((sighandler_t)1)

typedef uint32_t sigset_t;
typedef void (*sighandler_t)(int);

typedef struct {
  int signal, error;
  int code; /* Positive for a fault, and not for a signal that was sent. */
  uintptr_t address;
} siginfo_t;

/* The start of the kernel's ucontext. */
typedef struct {
  uintptr_t flags, link, alternate_stack[3];
#if defined(__arm__)
  uintptr_t trap, error, old_mask, r0, r1_to_r8[8], r9, r10, r11, ip, sp, lr, pc, cpsr;
#elif defined(__i386__)
  uintptr_t segments[4], edi, esi, ebp, sp, ebx, edx, ecx, eax, trap, error, pc;
#else
#error "the library is for 32-bit ARM and x86"
#endif
} ucontext_t;

struct sigaction {
  union {
    sighandler_t handler;
    void (*informed_handler)(int, siginfo_t *, ucontext_t *);
  };
  sigset_t mask;
  uint32_t flags;
  void (*restorer)(void);
};

enum { PTHREAD_ATTR_FLAG_USER_STACK = 2 };
typedef struct {
  uint32_t flags;
  uintptr_t stack_base;
  size_t stack_size, guard_size;
  int32_t policy, priority;
} pthread_attr_t;

int *__errno(void);
void *dlopen(const char *, int);
void *dlsym(void *, const char *);
int getpid(void);
int gettid(void);
void *malloc(size_t);
int mprotect(void *, size_t, int);
long pread(int, void *, size_t, long);
int pthread_key_create(int *, void (*)(void *));
long pthread_self(void);
int pthread_setspecific(int, const void *);
int raise(int);
int sched_yield(void);

INTERPOSED sighandler_t bsd_signal(int, sighandler_t);
INTERPOSED void *mmap(void *, size_t, int, int, int, long);
INTERPOSED int munmap(void *, size_t);
INTERPOSED int pthread_getattr_np(long, pthread_attr_t *);
INTERPOSED int pthread_sigmask(int, const sigset_t *, sigset_t *);
INTERPOSED int sigaction(int, const struct sigaction *, struct sigaction *);
INTERPOSED int sigprocmask(int, const sigset_t *, sigset_t *);
INTERPOSED sighandler_t sysv_signal(int, sighandler_t);

/* Defines libc_NAME(), which yields libc's own NAME. It looks that up on first use, since libc
 * calls some of these before any constructor of ours has run. */
#define LIBC_FUNCTION(name)                                              \
  static __typeof__(name) *libc_##name(void) {                           \
    static __typeof__(name) *_Atomic function;                           \
    if (!function) function = dlsym(dlopen("libc.so", 0), #name);        \
    return function;                                                     \
  }

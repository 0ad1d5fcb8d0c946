/* The native half of Main.java. */
#include "../../../preload/bionic.h"

typedef void *ref;
typedef void *const *const *Table;

/* Positions in the tables of JNI functions, as the JNI specification numbers them. */
enum { NEW_GLOBAL_REF = 21, GET_STATIC_METHOD_ID = 113, CALL_STATIC_VOID = 141, GET_JAVA_VM = 219 };
enum { ATTACH_THREAD = 4, DETACH_THREAD = 5 };
#define JNI(table, index, result, ...) ((result(*)(Table, ...))(*table)[index])(table, ##__VA_ARGS__)
#define NATIVE(result, name, ...) result Java_Main_##name(Table env, ref self, ##__VA_ARGS__)

enum { PAGE = 4096, STACK = 256 * 1024, SIGUSR2 = 12 };
enum { DEFAULT_THREAD, NO_GUARD, OWN_STACK, BLOCKS_SIGNALS };
enum { BY_SIGACTION, BY_SIGNAL, ONE_SHOT };

void _exit(int);
int fork(void);
int pthread_attr_init(pthread_attr_t *);
int pthread_attr_setguardsize(pthread_attr_t *, size_t);
int pthread_attr_setstack(pthread_attr_t *, void *, size_t);
int pthread_attr_setstacksize(pthread_attr_t *, size_t);
int pthread_create(long *, const pthread_attr_t *, void *(*)(void *), void *);
int pthread_join(long, void **);
int waitpid(int, int *, int);

static void *allocate(size_t size, int protection) {
  return mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* ---- Threads. ---- */

static Table vm;
static ref main_class;

static void *attach_and_call(void *kind) {
  sigset_t all = -1;
  if ((int)kind == BLOCKS_SIGNALS) pthread_sigmask(SIG_BLOCK, &all, NULL);
  Table env;
  JNI(vm, ATTACH_THREAD, int, &env, NULL);
  void *method = JNI(env, GET_STATIC_METHOD_ID, void *, main_class, "onThread", "(I)V");
  JNI(env, CALL_STATIC_VOID, void, main_class, method, (int)kind);
  JNI(vm, DETACH_THREAD, int);
  return NULL;
}

NATIVE(bool, runThread, int kind) {
  JNI(env, GET_JAVA_VM, int, &vm);
  main_class = JNI(env, NEW_GLOBAL_REF, ref, self);
  /* Below this stack lies memory that can be read, and must not be written. */
  volatile char *memory = allocate(2 * STACK, PROT_READ | PROT_WRITE);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK);
  if (kind == NO_GUARD) pthread_attr_setguardsize(&attributes, 0);
  if (kind == OWN_STACK) pthread_attr_setstack(&attributes, (char *)memory + STACK, STACK);
  long thread;
  int error = pthread_create(&thread, &attributes, attach_and_call, (void *)kind);
  /* Under QEMU, libc cannot make a thread without a guard. */
  if (error && kind == NO_GUARD) error = pthread_create(&thread, NULL, attach_and_call, (void *)kind);
  if (error) return false;
  pthread_join(thread, NULL);
  for (int at = 0; at <= STACK; at++)
    if (memory[at]) return false;
  return true;
}

/* ---- Handlers. ---- */

static volatile char *volatile forbidden;
static volatile int handled;
static sighandler_t last_installed;

static void plain_handler(int signal) {
  handled += signal == SIGSEGV;
  mprotect((void *)forbidden, PAGE, PROT_READ);
}

/* Counts only a signal that comes with the right details and the right mask. */
static void informed_handler(int signal, siginfo_t *info, ucontext_t *context) {
  sigset_t mask, wanted = 1 << (SIGSEGV - 1) | 1 << (SIGUSR2 - 1);
  sigprocmask(SIG_BLOCK, NULL, &mask);
  bool is_right = info->code <= 0 || info->address == (uintptr_t)forbidden;
  plain_handler(is_right && context->pc && (mask & wanted) == wanted ? signal : 0);
}

NATIVE(bool, install, int kind) {
  struct sigaction old, action = {.informed_handler = informed_handler,
                                  .mask = 1 << (SIGUSR2 - 1),
                                  .flags = SA_SIGINFO | (kind == ONE_SHOT ? SA_RESETHAND : 0)};
  if (kind == BY_SIGNAL) {
    old.handler = bsd_signal(SIGSEGV, action.handler = plain_handler);
  } else {
    sigaction(SIGSEGV, &action, &old);
  }
  bool is_last = old.handler == last_installed;
  last_installed = action.handler;
  return is_last;
}

static int take_count(void) {
  int count = handled;
  handled = 0;
  return count;
}

NATIVE(int, fault) {
  forbidden = allocate(PAGE, PROT_NONE);
  (void)*forbidden;
  return take_count();
}

NATIVE(int, send) {
  raise(SIGSEGV);
  return take_count();
}

NATIVE(int, fateOfChild, bool sent) {
  int status, child = fork();
  if (child == 0) {
    volatile int *volatile null = NULL;
    _exit(sent ? raise(SIGSEGV) : *null);
  }
  waitpid(child, &status, 0);
  return status & 0x7f;
}

/* Keeps our SIGSEGV handler first. Whatever else is installed, before us or later, is only noted,
 * and gets each signal that is not ours as the kernel would have delivered it. */
#include <stdatomic.h>

#include "internal.h"

LIBC_FUNCTION(bsd_signal)
LIBC_FUNCTION(pthread_sigmask)
LIBC_FUNCTION(sigaction)
LIBC_FUNCTION(sigprocmask)
LIBC_FUNCTION(sysv_signal)

static const sigset_t SEGV_ONLY = 1 << (SIGSEGV - 1);

static atomic_bool installed;
static atomic_flag chained_lock = ATOMIC_FLAG_INIT;
static struct sigaction chained;

bool is_handler_installed(void) { return installed; }

/* Yields the chained action, and replaces it if `next` is given. Safe in a signal handler, since
 * no signal can interrupt the lock's holder. */
static struct sigaction exchange_chained(const struct sigaction *next) {
  struct sigaction copy = next ? *next : (struct sigaction){0};
  sigset_t all = -1, mask;
  libc_pthread_sigmask()(SIG_SETMASK, &all, &mask);
  while (atomic_flag_test_and_set(&chained_lock)) sched_yield();
  struct sigaction previous = chained;
  if (next) chained = copy;
  atomic_flag_clear(&chained_lock);
  libc_pthread_sigmask()(SIG_SETMASK, &mask, NULL);
  return previous;
}

static void pass_on(siginfo_t *info, ucontext_t *context) {
  static const struct sigaction DEFAULT = {.handler = SIG_DFL};
  struct sigaction action = exchange_chained(NULL);
  bool was_sent = info->code <= 0;
  if (action.handler == SIG_IGN && was_sent) return;
  if (action.handler == SIG_DFL || action.handler == SIG_IGN) {
    /* A fault comes again by itself, with its own details. */
    libc_sigaction()(SIGSEGV, &DEFAULT, NULL);
    if (was_sent) raise(SIGSEGV);
    return;
  }
  if (action.flags & SA_RESETHAND) exchange_chained(&DEFAULT);
  sigset_t mask = action.mask | (action.flags & SA_NODEFER ? 0 : SEGV_ONLY);
  libc_pthread_sigmask()(SIG_BLOCK, &mask, NULL);
  if (action.flags & SA_SIGINFO) {
    action.informed_handler(SIGSEGV, info, context);
  } else {
    action.handler(SIGSEGV);
  }
}

static void handle(int signal, siginfo_t *info, ucontext_t *context) {
  (void)signal;
  if (info->code <= 0 || !redirect_to_throw(info->address, context)) pass_on(info, context);
}

__attribute__((constructor)) static void install(void) {
  /* The handler must not be the first to look this up. */
  libc_pthread_sigmask();
  struct sigaction ours = {.informed_handler = handle,
                           .flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER};
  installed = libc_sigaction()(SIGSEGV, &ours, &chained) == 0;
  libc_pthread_sigmask()(SIG_UNBLOCK, &SEGV_ONLY, NULL);
}

static bool is_ours(int signal) { return signal == SIGSEGV && installed; }

int sigaction(int signal, const struct sigaction *action, struct sigaction *old) {
  if (!is_ours(signal)) return libc_sigaction()(signal, action, old);
  struct sigaction previous = exchange_chained(action);
  if (old) *old = previous;
  return 0;
}

/* Android's signal() is an inline call of this. */
sighandler_t bsd_signal(int signal, sighandler_t handler) {
  if (!is_ours(signal)) return libc_bsd_signal()(signal, handler);
  return exchange_chained(&(struct sigaction){.handler = handler, .flags = SA_RESTART}).handler;
}

sighandler_t sysv_signal(int signal, sighandler_t handler) {
  if (!is_ours(signal)) return libc_sysv_signal()(signal, handler);
  return exchange_chained(&(struct sigaction){.handler = handler, .flags = SA_RESETHAND}).handler;
}

/* The kernel kills a process that faults while it blocks the signal, so no thread may block it. */
static int change_mask(__typeof__(sigprocmask) *change, int how, const sigset_t *set,
                       sigset_t *old) {
  if (!set || how == SIG_UNBLOCK) return change(how, set, old);
  sigset_t allowed = *set & ~SEGV_ONLY;
  return change(how, &allowed, old);
}

int sigprocmask(int how, const sigset_t *set, sigset_t *old) {
  return change_mask(libc_sigprocmask(), how, set, old);
}

int pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
  return change_mask(libc_pthread_sigmask(), how, set, old);
}

/* Makes the lowest page of each managed thread's stack fault. libc does so for most threads, but
 * not for the main one, nor for one with a stack of its own or a guard size of 0. */
#include "internal.h"

LIBC_FUNCTION(pthread_getattr_np)

static int borrowed_page_key;

static void give_back(void *page) { mprotect(page, PAGE, PROT_READ | PROT_WRITE); }

__attribute__((constructor)) static void create_key(void) {
  pthread_key_create(&borrowed_page_key, give_back);
}

static void guard_own_stack(const pthread_attr_t *stack) {
  void *page = (void *)((stack->stack_base + PAGE - 1) & -PAGE);
  if (gettid() == getpid()) {
    /* This stack grows on demand, and libc only estimates its end. If the page is taken, the limit
     * on its growth lies above. */
    void *placed = mmap(page, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (placed != page && placed != MAP_FAILED) munmap(placed, PAGE);
  } else if (stack->flags & PTHREAD_ATTR_FLAG_USER_STACK) {
    if (pthread_setspecific(borrowed_page_key, page) == 0) mprotect(page, PAGE, PROT_NONE);
  } else if (stack->guard_size == 0) {
    mprotect(page, PAGE, PROT_NONE);
  }
}

/* Each thread asks this of itself as it attaches to the runtime. */
int pthread_getattr_np(long thread, pthread_attr_t *attributes) {
  int error = libc_pthread_getattr_np()(thread, attributes);
  if (!error && thread == pthread_self()) guard_own_stack(attributes);
  return error;
}

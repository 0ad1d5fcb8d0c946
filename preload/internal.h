/* What the library's files ask of one another. */
#pragma once

#include "abi.h"
#include "bionic.h"

#pragma GCC visibility push(hidden)

/* chain.c: whether the handler for faults is in place. */
bool is_handler_installed(void);

/* files.c: the OAT data of the stamped file whose code holds `pc`, or null. */
const uint8_t *stamped_file_at(uintptr_t pc);

/* safepoints.c: whether a method of the file has a safepoint at `address`. */
bool is_safepoint(const uint8_t *oat, uintptr_t address);

/* throw.c: if the fault stands for a check, makes the thread throw once the handler returns. */
bool redirect_to_throw(uintptr_t address, ucontext_t *context);

#pragma GCC visibility pop

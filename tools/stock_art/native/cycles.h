/* The cycle proxy: a repeatable estimate of the time that an in-order ARM core would take.
 *
 * A block costs its static schedule, two instructions wide, in which a load takes three cycles.
 * Running it adds penalties for the branch that led to it and for misses in the instruction cache.
 * The events are simulated, the weights are estimates, and misses in the data cache are left out. */
#include <stdbool.h>
#include <stdint.h>

enum exit_kind { FALLS_THROUGH, CONDITIONAL, JUMP, CALL, INDIRECT_JUMP, INDIRECT_CALL, RETURN };

/* What is known of a block before it runs. */
struct timing {
  uint32_t start, last_instruction, end;
  uint32_t half_cycles;
  enum exit_kind exit;
};

/* The state of a block's schedule: the half cycle at which each register is ready. */
struct schedule {
  uint32_t ready[16 + 32];
};

/* Adds an instruction, given as disassembled text, to the end of a block. */
void schedule_instruction(struct timing *block, struct schedule *schedule, const char *text,
                          uint32_t size);

/* The half cycles that a block takes when it runs next. There is one simulated core. */
uint32_t run_block(const struct timing *block);

/* See cycles.h. */
#include "cycles.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Costs, in half cycles: the time that issuing one instruction takes. */
enum {
  RESULT = 2 * 1,
  LOAD = 2 * 3,
  TAKEN_BRANCH = 2 * 1,
  MISPREDICTION = 2 * 11,
  CACHE_MISS = 2 * 20,
  BARRIER = 2 * 25,
  EXCLUSIVE = 2 * 10,
};
enum { SP = 13, LR = 14, PC = 15, FIRST_FLOAT = 16, NO_REGISTER = -1, MOST_OPERANDS = 40 };

/* Whether `text` starts with one of the prefixes in a list that spaces separate. */
static bool starts_with_any(const char *text, const char *prefixes) {
  while (*prefixes) {
    size_t length = strcspn(prefixes, " ");
    if (strncmp(text, prefixes, length) == 0) return true;
    prefixes += length + (prefixes[length] == ' ');
  }
  return false;
}

/* Floating-point registers count as the double register that holds them. */
static int register_named(const char *word) {
  static const char *const aliases[] = {"sb", "sl", "fp", "ip", "sp", "lr", "pc"};
  for (int i = 0; i < 7; i++)
    if (strncmp(word, aliases[i], 2) == 0 && !isalnum(word[2])) return 9 + i;
  int number = isdigit(word[1]) ? atoi(word + 1) : 32;
  if (number >= 32) return NO_REGISTER;
  if (word[0] == 'r' && number < 16) return number;
  if (word[0] == 'd') return FIRST_FLOAT + number;
  return word[0] == 's' ? FIRST_FLOAT + number / 2 : NO_REGISTER;
}

static int list_registers(const char *operands, int registers[MOST_OPERANDS]) {
  int count = 0;
  for (const char *at = operands; *at && count < MOST_OPERANDS; at++) {
    bool starts_word = isalpha(*at) && !isalnum(at[-1]);
    if (starts_word && register_named(at) != NO_REGISTER) registers[count++] = register_named(at);
  }
  return count;
}

static enum exit_kind exit_of(const char *text, const int *registers, int count, bool writes_pc) {
  bool from_link = count > 0 && registers[count - 1] == LR;
  bool from_stack = starts_with_any(text, "pop") || (count > 1 && registers[1] == SP);
  size_t length = strcspn(text, " .");
  if (writes_pc) return from_stack || from_link ? RETURN : INDIRECT_JUMP;
  if (starts_with_any(text, "bx")) return from_link ? RETURN : INDIRECT_JUMP;
  if (starts_with_any(text, "tbb tbh")) return INDIRECT_JUMP;
  if (starts_with_any(text, "blx")) return count ? INDIRECT_CALL : CALL;
  if (starts_with_any(text, "cbz cbnz")) return CONDITIONAL;
  if (text[0] != 'b' || count > 0) return FALLS_THROUGH;
  /* What is left is b or bl, and perhaps a condition of two letters. */
  return length == 1 ? JUMP : length == 3 ? CONDITIONAL : CALL;
}

void schedule_instruction(struct timing *block, struct schedule *schedule, const char *text,
                          uint32_t size) {
  int registers[MOST_OPERANDS];
  int count = list_registers(text + strcspn(text, " "), registers);
  bool loads = starts_with_any(text, "ld pop vld vpop");
  bool is_multiple = strchr(text, '{') != NULL;

  /* The results are the operands from `first` up to `last`. */
  int first = 0, last = count > 0;
  if (starts_with_any(text, "str stm push vst vpush cm tst teq vcmp cb bx blx tb pld")) last = 0;
  if (starts_with_any(text, "ldrd ldrexd umull smull umlal smlal")) last = 2;
  if (loads && is_multiple) first = starts_with_any(text, "ld vld"), last = count;
  bool reads_result = count <= 2 && starts_with_any(text, "movt adc sbc and orr eor bic mul");

  uint32_t issue = block->half_cycles;
  for (int i = 0; i < count; i++)
    if ((i < first || i >= last || reads_result) && schedule->ready[registers[i]] > issue)
      issue = schedule->ready[registers[i]];
  bool writes_pc = false;
  for (int i = first; i < last && i < count; i++) {
    schedule->ready[registers[i]] = issue + (loads ? LOAD : RESULT);
    writes_pc |= registers[i] == PC;
  }

  block->half_cycles = issue + (is_multiple && count > 0 ? count : 1);
  if (starts_with_any(text, "dmb dsb")) block->half_cycles += BARRIER;
  if (starts_with_any(text, "ldrex")) block->half_cycles += EXCLUSIVE;
  block->exit = exit_of(text, registers, count, writes_pc);
  block->last_instruction = block->end;
  block->end += size;
}

/* Two-bit counters, chosen by the address and the last ten outcomes. */
static bool predicts_direction(uint32_t address, bool taken) {
  static uint8_t counters[4096];
  static uint32_t history;
  uint8_t *counter = &counters[(address / 2 ^ history) % 4096];
  bool right = (*counter >= 2) == taken;
  if (taken && *counter < 3) ++*counter;
  if (!taken && *counter > 0) --*counter;
  history = (history * 2 + taken) % 1024;
  return right;
}

/* As on a Cortex-A9, an indirect branch is expected to go where it last went. */
static bool predicts_target(uint32_t address, uint32_t target) {
  static uint32_t targets[512];
  uint32_t *last = &targets[(address / 2 ^ address / 1024) % 512];
  bool right = *last == target;
  *last = target;
  return right;
}

static uint32_t branch_cost(const struct timing *from, uint32_t target) {
  static uint32_t returns[8], depth;
  if (from->exit == FALLS_THROUGH) return 0;
  /* A branch of any other kind that goes nowhere was conditional too. */
  bool taken = target != from->end;
  bool right = true;
  if (from->exit == CONDITIONAL || !taken)
    right = predicts_direction(from->last_instruction, taken);
  else if (from->exit == INDIRECT_JUMP || from->exit == INDIRECT_CALL)
    right = predicts_target(from->last_instruction, target);
  else if (from->exit == RETURN)
    right = returns[depth-- % 8] == target;
  if (taken && (from->exit == CALL || from->exit == INDIRECT_CALL))
    returns[++depth % 8] = from->end;
  return (taken ? TAKEN_BRANCH : 0) + (right ? 0 : MISPREDICTION);
}

/* 32 KB, in four ways of 32-byte lines. Each set is in order of use. */
static bool is_cached(uint32_t line) {
  static uint32_t sets[256][4];
  uint32_t *set = sets[line % 256];
  int way = 0;
  while (way < 3 && set[way] != line) way++;
  bool hit = set[way] == line;
  for (; way > 0; way--) set[way] = set[way - 1];
  set[0] = line;
  return hit;
}

uint32_t run_block(const struct timing *block) {
  static const struct timing *previous;
  uint32_t cost = block->half_cycles + (previous ? branch_cost(previous, block->start) : 0);
  previous = block;
  for (uint32_t line = block->start / 32; line <= (block->end - 1) / 32; line++)
    if (!is_cached(line)) cost += CACHE_MISS;
  return cost;
}

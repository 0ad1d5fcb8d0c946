/* Searches an OAT file's mapping tables. This is all arithmetic on the file's bytes, so that it
 * takes no memory and can be tested on any host. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { HEADER_DEX_COUNT = 16, HEADER_IMAGE_PATH = 60 };
enum { DEX_CLASS_COUNT = 96, DEX_CLASS_DEFS = 100, CLASS_DEF_SIZE = 32, CLASS_DEF_DATA = 24 };
enum { RECORD_SIZE = 28, RECORD_CODE = 0, RECORD_MAPPING = 16 };

static uint32_t word(const uint8_t *at) {
  return at[0] | at[1] << 8 | at[2] << 16 | (uint32_t)at[3] << 24;
}

static uint32_t take_uleb(const uint8_t **at) {
  uint32_t value = 0;
  for (int shift = 0;; shift += 7) {
    uint8_t byte = *(*at)++;
    value |= (uint32_t)(byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
}

static const uint8_t *past_string(const uint8_t *at) { return at + 4 + word(at); }

static uint32_t method_count(const uint8_t *dex, uint32_t class) {
  uint32_t data = word(dex + word(dex + DEX_CLASS_DEFS) + class * CLASS_DEF_SIZE + CLASS_DEF_DATA);
  if (!data) return 0;
  const uint8_t *at = dex + data;
  take_uleb(&at); /* The two numbers of fields. */
  take_uleb(&at);
  uint32_t direct = take_uleb(&at);
  return direct + take_uleb(&at);
}

static bool method_has_safepoint(const uint8_t *oat, const uint8_t *record, uint32_t offset) {
  uint32_t code = word(record + RECORD_CODE) & ~1u, mapping = word(record + RECORD_MAPPING);
  if (!mapping || offset <= code || offset - code > word(oat + code - 4)) return false;
  const uint8_t *at = oat + mapping;
  take_uleb(&at); /* The number of safepoints and handlers together. */
  for (uint32_t left = take_uleb(&at); left > 0; left--) {
    if (take_uleb(&at) == offset - code) return true;
    take_uleb(&at);
  }
  return false;
}

/* Methods with different tables may share their code, so every method is asked. */
__attribute__((visibility("hidden"))) bool is_safepoint(const uint8_t *oat, uintptr_t address) {
  uint32_t offset = address - (uintptr_t)oat;
  const uint8_t *at = past_string(oat + HEADER_IMAGE_PATH);
  for (uint32_t left = word(oat + HEADER_DEX_COUNT); left > 0; left--) {
    at = past_string(at);
    const uint8_t *dex = oat + word(at + 4);
    at += 8;
    for (uint32_t class = 0; class < word(dex + DEX_CLASS_COUNT); class++, at += 4) {
      const uint8_t *record = oat + word(at) + 4;
      for (uint32_t methods = method_count(dex, class); methods > 0; methods--) {
        if (method_has_safepoint(oat, record, offset)) return true;
        record += RECORD_SIZE;
      }
    }
  }
  return false;
}

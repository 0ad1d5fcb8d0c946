/* Prints each offset at which safepoints.c finds a safepoint, given a small file of OAT data. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

bool is_safepoint(const uint8_t *oat, uintptr_t address);

int main(int count, char **arguments) {
  static uint8_t oat[1 << 20];
  FILE *file = count == 2 ? fopen(arguments[1], "rb") : NULL;
  if (!file) return 1;
  size_t size = fread(oat, 1, sizeof oat, file);
  for (size_t offset = 0; offset <= size; offset++)
    if (is_safepoint(oat, (uintptr_t)oat + offset)) printf("%zu\n", offset);
  return !feof(file);
}

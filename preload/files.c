/* Removes the stamp from a file as the runtime maps it, and remembers where its code is. */
#include <stdatomic.h>

#include "internal.h"

LIBC_FUNCTION(mmap)
LIBC_FUNCTION(munmap)

/* The start of a file that oatmill has written. */
struct head {
  uint32_t elf_magic, elf_header[12];
  struct {
    uint32_t type, offset, address, physical_address, file_size, size, flags, alignment;
  } data_segment, code_segment;
  uint8_t dynamic_tables[OAT_DATA_OFFSET - 52 - 2 * 32];
  uint32_t oat_magic, oat_header[13], image_oat_begin;
};

enum { ELF_MAGIC = 0x464c457f, OAT_MAGIC = 0x0a74616f };

/* The handler reads the list without a lock, so entries are never freed and only `mapped` changes. */
struct file {
  uintptr_t base, code, end;
  atomic_bool mapped;
  struct file *next;
};

static struct file *_Atomic files;

const uint8_t *stamped_file_at(uintptr_t pc) {
  for (struct file *file = files; file; file = file->next)
    if (file->mapped && file->code <= pc && pc < file->end)
      return (const uint8_t *)file->base + OAT_DATA_OFFSET;
  return NULL;
}

static bool remember(uintptr_t base, uintptr_t code, uintptr_t end) {
  struct file *file = files;
  while (file && (file->base != base || file->code != code || file->end != end)) file = file->next;
  if (!file) {
    if (!(file = malloc(sizeof *file))) return false;
    *file = (struct file){base, code, end, false, files};
    while (!atomic_compare_exchange_weak(&files, &file->next, file)) continue;
  }
  return file->mapped = true;
}

/* If a step fails the stamp stays, and the runtime rejects the file. */
static void accept_if_stamped(struct head *mapped, int protection, int descriptor) {
  /* The mapping itself may be unreadable, or longer than the file. */
  struct head head;
  if (pread(descriptor, &head, sizeof head, 0) != sizeof head) return;
  if (head.elf_magic != ELF_MAGIC || head.oat_magic != OAT_MAGIC) return;
  if (head.image_oat_begin % 4 != STAMP || !is_handler_installed()) return;

  uintptr_t code = (uintptr_t)mapped + head.code_segment.address;
  if (!remember((uintptr_t)mapped, code, code + head.code_segment.size)) return;
  if (mprotect(mapped, PAGE, protection | PROT_WRITE) != 0) return;
  mapped->image_oat_begin = head.image_oat_begin - STAMP;
  mprotect(mapped, PAGE, protection);
}

/* The runtime reserves room for an OAT file, and maps each segment over that. In a small file both
 * segments start in the first page. */
void *mmap(void *address, size_t size, int protection, int flags, int descriptor, long offset) {
  void *mapped = libc_mmap()(address, size, protection, flags, descriptor, offset);
  if (mapped != MAP_FAILED && flags == (MAP_PRIVATE | MAP_FIXED) && offset == 0) {
    int error = *__errno();
    accept_if_stamped(mapped, protection, descriptor);
    *__errno() = error;
  }
  return mapped;
}

int munmap(void *address, size_t size) {
  uintptr_t start = (uintptr_t)address;
  for (struct file *file = files; file; file = file->next)
    if (start < file->end && file->base < start + size) file->mapped = false;
  return libc_munmap()(address, size);
}

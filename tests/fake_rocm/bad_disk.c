/* Preloaded, it makes journal writes hang or fail for as long as the file FAKE_DISK_FLAG exists.
 * FAKE_DISK is "hung", or "full": each write is then cut short and the next one fails. */
#include "fake.h"

#include <errno.h>

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset) {
  static int was_cut;
  const char *flag = getenv("FAKE_DISK_FLAG");
  int is_full = !strcmp(getenv("FAKE_DISK"), "full");
  while (!is_full && access(flag, F_OK) == 0) usleep(1000);
  if (is_full && access(flag, F_OK) == 0 && (size > 64 || was_cut)) { /* Spare bytes still fit. */
    was_cut = !was_cut;
    if (!was_cut) return errno = ENOSPC, -1;
    size /= 2;
  }
  return syscall(SYS_pwrite64, fd, data, size, offset);
}

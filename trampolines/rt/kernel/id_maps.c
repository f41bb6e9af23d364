// Which users and groups exist. In a user namespace, only some do.
#include "identity.h"

enum { MAP_SIZE = 4096 };

// The file is read once, since it never changes.
static const char *text_of(const char *path, char text[MAP_SIZE]) {
  if (text[0]) return text;
  i64 fd = sys(open, path, O_RDONLY);
  if (failed(fd)) return NULL; // the kernel has no user namespaces
  i64 size = sys(read, fd, text, MAP_SIZE - 1);
  sys(close, fd);
  if (size > 0 && size < MAP_SIZE - 1) return text;
  text[0] = 0;
  step_aside(REASON_LIMIT, 0);
}

static const char *next_number(const char *text, u64 *value) {
  while (*text == ' ') text++;
  return read_decimal(text, value);
}

// Each line has the first id inside, the first outside, and their count.
bool id_exists(enum id_kind kind, u32 id) {
  static char maps[2][MAP_SIZE];
  const char *line = text_of(kind == USER_ID ? "/proc/self/uid_map" : "/proc/self/gid_map", maps[kind]);
  if (!line) return id != (u32)-1;
  for (; *line; line++) {
    u64 first, outside, count;
    line = next_number(next_number(next_number(line, &first), &outside), &count);
    if (within(id, first, first + count)) return true;
  }
  return false;
}

bool groups_may_be_set(void) {
  static char setting[MAP_SIZE];
  const char *text = text_of("/proc/self/setgroups", setting);
  return !text || !after_prefix(text, "deny");
}

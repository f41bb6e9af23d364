// Lets afl-fuzz and afl-showmap run a rewritten program: its counters become their map, behind their fork server protocol.
#include "stub.h"

#include <sys/shm.h>

enum { COMMAND_FD = 198, STATUS_FD = 199, MAX_MAP = 1 << 23 };
#define HAS_MAP_SIZE 0xc0000001u

struct map {
  u64 addr, size, used;
};

// If the map is too small, pages share it, and edges may collide.
static void share_counters(const struct header *h, void *context) {
  struct map *map = context;
  for (u64 page = h->counters; page < h->stubs; page += PAGE_SIZE) {
    sys(mremap, map->addr + map->used % map->size, 0, PAGE_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, bias_of(h) + page);
    map->used += PAGE_SIZE;
  }
}

static const char *find_map_id(char **environment) {
  for (; *environment; environment++) {
    const char *rest = after_prefix(*environment, "__AFL_SHM_ID"); // afl-fuzz looks in the file for just this string
    if (rest && *rest == '=') return rest + 1;
  }
  return NULL;
}

static bool attach_map(char **environment, struct map *map) {
  const char *digits = find_map_id(environment);
  if (!digits) return false;
  u64 id;
  read_decimal(digits, &id);
  struct shmid_ds segment;
  if (failed(sys(shmctl, id, IPC_STAT, &segment))) return false;
  map->addr = sys(shmat, id, NULL, 0);
  map->size = MIN(page_down(segment.shm_segsz), MAX_MAP);
  return !failed(map->addr) && map->size;
}

static bool send_word(u32 word) { return sys(write, STATUS_FD, &word, sizeof word) == sizeof word; }

// Returns in a process that is to run the program.
void serve_afl(char **environment) {
  struct map map = {0};
  if (!attach_map(environment, &map)) return;
  each_loaded_module(&header, share_counters, &map);
  if (!send_word(HAS_MAP_SIZE | (MIN(map.used, map.size) - 1) << 1)) return; // a single run, with no fork server
  u32 command;
  while (sys(read, COMMAND_FD, &command, sizeof command) == sizeof command) {
    i64 id = fork_process();
    if (!id) {
      sys(close, COMMAND_FD);
      sys(close, STATUS_FD);
      return;
    }
    int status = 0;
    if (failed(id) || !send_word(id) || failed(sys(wait4, id, &status, 0))) break;
    send_word(status);
  }
  exit_process(0);
}

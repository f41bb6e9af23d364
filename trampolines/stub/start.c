// Starts a rewritten program: under the fuzzer's runtime if it is invited to, and otherwise as if it were the original.
#include "stub.h"

// Takes the fuzzer's variable out of the environment, so that child programs run as if by hand.
static bool take_invitation(char **environment) {
  for (; *environment; environment++) {
    char *value = (char *)after_prefix(*environment, "SIEVERW_CAMPAIGN=");
    if (value && same_text(value, "1")) {
      *value = '0';
      return true;
    }
  }
  return false;
}

static bool load_runtime(void) {
  struct door door = {0};
  if (sys(pread64, SHARED_FD, &door, sizeof door, 0) != sizeof door || door.magic != DOOR_MAGIC) return false;
  i64 addr = sys(mmap, door.image_addr, door.image_size, PROT_RWX, MAP_PRIVATE | MAP_FIXED_NOREPLACE, SHARED_FD, door.image);
  stub.start = door.start;
  return (u64)addr == door.image_addr;
}

// Returns whether there is a campaign.
static bool call_runtime(u64 *sp, u32 moment) {
  if (take_invitation(environment_of(sp)) && !stub.start && !load_runtime())
    give_up("sieverw: cannot map the fuzzer's memory; check ulimit -v\n");
  if (stub.start) ((start_fn *)stub.start)(&header, sp, moment);
  return stub.start;
}

// glibc's loader runs the libraries' constructors before the entry point, and DT_PREINIT_ARRAY before those.
void start_early(int argc, char **argv) {
  (void)argc;
  prepare_shadow();
  call_runtime((u64 *)argv - 1, MOMENT_EARLY);
}

// Returns where the program goes on.
u64 start_program(u64 *sp) {
  prepare_shadow();
  if (!call_runtime(sp, MOMENT_ENTRY)) {
    serve_afl(environment_of(sp));
    go_idle();
  }
  return bias_of(&header) + header.entry;
}

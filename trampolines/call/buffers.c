// The memory that calls are given. Each block ends where a page that faults begins, so that going past it is seen.
#include "call.h"

enum {
  CANNOT_CALL = 127,
  USUAL_ROOM = 1 << 20, // is set aside before the snapshot; a larger input gets its room in each run
};

const char *input_path;

static u8 *usual_ends[2], *data, *text;
static u64 size;

_Noreturn void fail(const char *what, const char *subject) {
  fprintf(stderr, "sieverw: %s %s\n", what, subject);
  exit_process(CANNOT_CALL);
}

u8 *new_room(u64 wanted) {
  u64 length = page_up(wanted);
  i64 start = sys(mmap, 0, length + PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  if (failed(start) || failed(sys(mprotect, start, length, PROT_RW))) fail("there is no room for the calls' buffers;", "raise -m");
  return (u8 *)start + length - wanted;
}

void prepare_input(void) {
  for (u64 i = 0; i < LENGTH(usual_ends); i++) usual_ends[i] = new_room(USUAL_ROOM) + USUAL_ROOM;
}

static u8 *room_for(u64 wanted, u8 *usual_end) { return wanted <= USUAL_ROOM ? usual_end - wanted : new_room(wanted); }

static void read_input(u8 **into, u64 padding) {
  struct stat file = {0};
  i64 fd = sys(open, input_path, O_RDONLY);
  if (failed(fd) || failed(sys(fstat, fd, &file))) fail("cannot read the input", input_path);
  size = file.st_size;
  *into = room_for(size + padding, usual_ends[padding]);
  sys(read, fd, *into, size);
  sys(close, fd);
}

// The input is read when a call first needs it, so the calls before that are a part of the snapshot.
u64 input_as(u32 kind) {
  if (kind == TEXT && !text) read_input(&text, 1);
  if (kind != TEXT && !data) read_input(&data, 0);
  return kind == SIZE ? size : (u64)(kind == TEXT ? text : data);
}

// The list of threads.
#include "scheduler.h"
#include "thread.h"

// No real process has an id from here on, so a call that is made for real cannot hit one by mistake.
enum { FIRST_NEW_ID = 1 << 22 };

RESTORED struct thread first_thread;
RESTORED struct thread *current = &first_thread;
RESTORED u32 live_threads = 1;
RESTORED bool needs_scheduler;
static RESTORED u32 ids_used;
bool was_concurrent;

// It takes the place of one that has exited, or else comes last.
struct thread *new_thread(void) {
  if (live_threads == MAX_THREADS) return NULL;
  struct thread *before = &first_thread;
  while (before->next && before->next->state != EXITED) before = before->next;
  if (!before->next) before->next = allocate(sizeof *before);
  struct thread *t = before->next;
  *t = (struct thread){.next = t->next, .id = FIRST_NEW_ID + ids_used, .index = before->index + 1};
  ids_used++;
  live_threads++;
  was_concurrent = true;
  return t;
}

struct thread *find_thread(u32 id) {
  if (id == first_thread.id) return &first_thread;
  EACH_THREAD(t) {
    if (t->id == id) return t;
  }
  return NULL;
}

u64 real_task(u64 id) { return find_thread(id) ? first_thread.id : id; }

bool is_own_task(u32 id) { return id == first_thread.id || id >= FIRST_NEW_ID; }

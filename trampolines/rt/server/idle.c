// Decides when a forked run that has read its input only waits. The judge has the same rules, in trace/idle.go.
//
// That a run ticks over for ever takes a while to see. So the places where runs did are kept, as haunts, and a later
// run ends when it gets to one. Now and then a run is not taken on trust, and a haunt that it gets past is forgotten.
#include "idle.h"

enum {
  MAX_HAUNTS = 16,
  BUSY_LOOKS = 3,     // a run that ticks over is awake now and then, but not at so many looks in a row
  TRUSTED_TIMES = 20, // haunts are trusted for this many times as long as it took to find the last one
};
static const u64 idle_after = IDLE_MILLIS * NANOS_PER_MILLI;

static u64 haunts[MAX_HAUNTS];
static u32 next_haunt;
static u64 began, trusted_until;

static u64 *find_haunt(u64 place) {
  for (u32 i = 0; i < MAX_HAUNTS; i++)
    if (haunts[i] == place) return &haunts[i];
  return NULL;
}

static void add_haunt(u64 place) {
  if (!find_haunt(place)) haunts[next_haunt++ % MAX_HAUNTS] = place;
}

struct idleness new_idleness(u64 slept, u64 now) {
  began = now;
  return (struct idleness){.slept = slept, .trusts_haunts = !slept && now < trusted_until};
}

u64 excused_time(const struct idleness *i) { return MIN(i->rested, idle_after); }

static bool is_asleep(const struct look *l) { return l->posture == STUCK && l->sleeper; }

static bool has_reached_enough(void) {
  const u8 *counters = SHARED(setup.counters);
  u32 reached = 0;
  for (u32 i = 0; control->enough_targets && i < MAX_TARGETS; i++) reached += counters[i] != 0;
  return reached && reached >= control->enough_targets;
}

// The look was taken so long after the one before.
bool has_ended(struct idleness *i, const struct look *now, u64 interval) {
  i->last = *now;
  if (now->posture != TICKING) {
    i->awake++;
    return now->posture == SETTLED || (is_asleep(now) && !i->slept && find_haunt(now->place));
  }
  i->awake = 0;
  i->rested += interval;
  if (now->place != i->first.place) i->first = *now;
  bool came_back = now->switches != i->first.switches;
  if (came_back && i->rested >= idle_after + i->slept) return true;
  if (has_reached_enough()) return true;
  return i->trusts_haunts && find_haunt(now->place);
}

// These two are asked of a run whose time is up. If either holds, it is no hang.
bool was_ticking(const struct idleness *i) { return i->rested && i->awake < BUSY_LOOKS; }

bool sleeps_in_loop(const struct idleness *i, i64 process) {
  if (!is_asleep(&i->last) || !waits_after_sleep(process, &i->last)) return false;
  add_haunt(i->last.place);
  return true;
}

void note_run_end(const struct idleness *i, bool idle) {
  if (!i->rested) return;
  u64 *known = find_haunt(i->first.place);
  bool stayed = idle && i->awake < BUSY_LOOKS;
  if (!stayed && known) *known = 0;
  if (!stayed || i->rested < idle_after) return;
  add_haunt(i->first.place);
  trusted_until = began + (1 + TRUSTED_TIMES) * i->rested;
}

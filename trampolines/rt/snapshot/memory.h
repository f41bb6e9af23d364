// The program's memory under the snapshot.
//
// The areas say what the program believes to be mapped. The real protection of a page is that of its area, but for
// two things that the program cannot see: a page that is not hot cannot be written, and if it is dark, not even read.
#pragma once
#include "../kernel/kernel.h"

// areas.c
enum area_kind {
  VACANT,     // not mapped as far as the program knows, and all zero
  STALE,      // the same, but its old bytes are still there
  ANONYMOUS,
  OF_FILE,
  PAST_END,   // mapped, but past the end of its file
  STACK_ROOM, // all that the stack may grow into
  REAL,       // mapped by this run, for real
  OURS,       // the runtime's or the real kernel's
};

struct area {
  u64 start, end;
  u32 origin; // areas of one origin may be one mapping to Linux
  u8 kind, prot;
  bool shared : 1;
  bool altered : 1; // by this run
  bool dark : 1;
  bool of_own_file : 1; // of one that only our kernel has
};

// Areas are in order and do not overlap. Where there is none, nothing is really mapped.
struct areas {
  struct area *list;
  u32 count, capacity;
};
enum { MOST_ADDED = 2 }; // by one call of put_area or drop_areas, for which the caller makes room

struct area *area_from(const struct areas *all, u64 addr); // the first that ends above addr, or the list's end
struct area *area_at(const struct areas *all, u64 addr);   // or NULL
void put_area(struct areas *all, struct area a);
void drop_areas(struct areas *all, u64 start, u64 end);

#define EACH_AREA(a, all, from, to) \
  for (const struct area *a = area_from(all, from); a < (all)->list + (all)->count && a->start < (to); a++)

static inline struct area clipped(const struct area *a, u64 start, u64 end) {
  struct area part = *a;
  part.start = MAX(a->start, start);
  part.end = MIN(a->end, end);
  return part;
}

static inline bool is_vacant(const struct area *a) { return a->kind == VACANT || a->kind == STALE; }
static inline bool is_tracked(const struct area *a) { return a->kind != REAL && a->kind != OURS; }

// On this processor, what can be written can be read.
static inline u8 access_of(const struct area *a) {
  if (is_vacant(a) || a->kind == PAST_END) return PROT_NONE;
  return a->prot & PROT_WRITE ? a->prot | PROT_READ : a->prot;
}

// layout.c
extern struct layout {
  struct areas areas; // at the snapshot
  u64 lowest_break, first_break;
  u64 break_end;            // of the room for the heap
  u64 pool_start, pool_end; // the room for a run's mappings
  u64 data_size, data_limit; // as RLIMIT_DATA counts
} layout;
void read_layout(void);
void claim(u64 start, u64 end); // as OURS
static inline bool starts_zero(const struct area *first) { return first->kind == VACANT || first->kind == STACK_ROOM; }
static inline u8 cold_access(const struct area *first, u8 access) { return first->dark ? PROT_NONE : access & ~PROT_WRITE; }

// keys.c
enum { KEYS = 16, NO_KEY = 0 };
extern struct key {
  u32 members;
  u8 access;
  u64 veil_start, veil_end; // if it is the key of the cold pages there, and of no others
} keys[KEYS];
void allocate_keys(void);
u8 any_key(void);       // or NO_KEY
u8 take_key(u8 access); // or NO_KEY
bool keys_are_used_up(void);
u8 first_veil(u64 start, u64 end); // the key of the lowest that overlaps the range, or NO_KEY
void load_keys(void);
void turn_key(u8 key, u8 access);
void protect_really(u64 start, u64 end, u8 prot, u8 key);

// pages.c
struct hot {
  u64 addr;
  const u8 *saved;
  u16 idle, patience; // in clean runs: how many it has had, and after how many it goes cold
  u16 filled;         // a bit for each chunk of the saved copy that is not all zero
  u8 prot, key : 4;   // with a key, the key's access holds
  bool apart : 1;     // Linux does not join it to cold neighbours
  bool soiled : 1;    // it is out of reach, and has the bytes of an earlier run
};
extern struct hot *hot;
extern u32 hot_count;
static inline u8 access_to(const struct hot *h) { return h->key ? keys[h->key].access : h->prot; }
void prepare_pages(void);
struct hot *hot_from(u64 addr);
u64 cold_until(u64 addr, u64 end); // addr itself if that page is hot
void heat(const struct area *first, u64 start, u64 end, u8 access);
void pin(u64 addr);
void restore_pages(bool give_up_keys);

// restore.c
u16 filled_chunks(const u8 *page);
bool restore_bytes(const struct hot *h); // returns whether they differed

// access.c
void set_hot_access(u64 start, u64 end, u8 access);

// keyless.c
void bridge_gaps(u64 start, u64 end);
bool leave_soiled(u64 start, u64 end);
void wipe_soiled(u64 start, u64 end);

// cold.c
void set_cold_access(u64 start, u64 end, u8 prot);    // for good
void switch_cold_access(u64 start, u64 end, u8 prot); // for a change that runs will make and undo again
void lift_veils(u64 start, u64 end);

// wipe.c
bool is_zero_page(u64 page);
bool is_wiped(u64 start, u64 end); // as far as is known
void wipe(u64 start, u64 end);     // the pages must be writable to the program

// space.c
const struct areas *current_areas(void);
void start_tracking(void);
void change_area(struct area a);
void prepare_real_change(void); // nothing may step aside between such a change and its noting
void note_real_area(struct area a);
void forget_real_areas(u64 start, u64 end);
u32 new_origin(void);
bool overruns_data_limit(u64 growth); // Linux would refuse so much more private, writable memory
void expose(u64 addr, u64 size, u8 access);
int resolve_fault(u64 addr, u8 access); // 0 if the access may be tried again, or else the signal that Linux would send
void restore_memory(void);

// What a range holds, as bits: 1 << kind, and GAP.
enum { GAP = 1 << (OURS + 1), UNMAPPED = GAP | 1 << VACANT | 1 << STALE, UNTRACKED = GAP | 1 << REAL };
u32 kinds_in(u64 start, u64 end);
bool next_part(struct area *part, u64 start, u64 end); // gives the first area in a range, clipped to it

// map.c
enum { MAX_POOLED = 16 << 20 }; // a larger block may be used here and there, at a trap for each page
i64 map_memory(const struct mapping *m);
i64 unmap_memory(u64 addr, u64 size);
i64 move_break(u64 to);
i64 judge_refusal(i64 result, u64 size);

// memory.c
extern const struct memory snapshot_memory;

// The names in folders: one hash table holds those of the disk, which last, and those that the program has added.
#include "node.h"

enum { BUCKETS = 1 << 14 };

static struct entry **buckets;

static struct entry **bucket_of(const struct node *folder, struct name name) {
  if (!buckets) buckets = allocate_lasting(BUCKETS * sizeof *buckets);
  u64 hash = (u64)folder;
  for (u32 i = 0; i < name.length; i++) hash = hash * 33 + (u8)name.text[i];
  return &buckets[mix(hash) % BUCKETS];
}

struct entry *find_entry(const struct node *folder, struct name name) {
  for (struct entry *e = *bucket_of(folder, name); e; e = e->next_in_bucket)
    if (e->folder == folder && e->length == name.length && same(e->text, name.text, name.length)) return e;
  return NULL;
}

static u64 entry_size(struct name name) { return sizeof(struct entry) + name.length + 1; }

static struct entry *insert(struct entry *e, struct node *folder, struct name name) {
  struct entry **bucket = bucket_of(folder, name);
  e->folder = folder;
  e->length = name.length;
  copy(e->text, name.text, name.length);
  e->next_in_bucket = *bucket;
  *bucket = e;
  return e;
}

struct entry *add_lasting_entry(struct node *folder, struct name name) {
  return insert(allocate_lasting(entry_size(name)), folder, name);
}

// Lasting entries may have come before it since.
static void undo_insert(u64 bucket, u64 entry) {
  struct entry **link = (struct entry **)bucket;
  while (*link != (struct entry *)entry) link = &(*link)->next_in_bucket;
  *link = (*link)->next_in_bucket;
}

static void undo_set(u64 entry, u64 node) { ((struct entry *)entry)->node = (struct node *)node; }
static void undo_change(u64 node, u64 saved) { copy((void *)node, (void *)saved, sizeof(struct node)); }

// A node that the program made lies in the arena, and needs no more.
void will_change(struct node *n) {
  if (!n->disk || n->is_saved || starting_up) return;
  on_undo(undo_change, (u64)n, (u64)copy(allocate_raw(sizeof *n), n, sizeof *n));
  n->is_saved = true;
}

static u32 disk_entry_count(const struct node *folder) { return folder->disk ? folder->disk->entry_count : 0; }

static struct entry *append(struct node *folder, struct name name) {
  will_change(folder);
  struct entry *e = allocate(entry_size(name));
  on_undo(undo_insert, (u64)bucket_of(folder, name), (u64)e);
  insert(e, folder, name);
  e->position = 1 + (folder->last ? folder->last->position : disk_entry_count(folder));
  if (folder->last) folder->last->next_in_folder = e;
  else folder->first = e;
  folder->last = e;
  return e;
}

void set_entry(struct node *folder, struct name name, struct node *node) {
  struct entry *e = find_entry(folder, name);
  if (e && e->position) on_undo(undo_set, (u64)e, (u64)e->node);
  else e = append(folder, name);
  e->node = node;
  if (!node) return;
  will_change(node);
  node->entry = e;
}

// Those of the disk come first.
struct entry *next_entry(const struct node *folder, const struct entry *after) {
  if ((after ? after->position : 0) == disk_entry_count(folder)) return folder->first;
  return after ? after->next_in_folder : folder->disk->first;
}

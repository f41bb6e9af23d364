// Gives the fuzzer what a run has printed, and the files that it has left, as the records that abi.h describes.
#include "network.h"
#include "paths.h"

static struct node *streams[LENGTH(setup.streams)];
static struct node *scratch, *temporary, *replies;

// It is never dropped, as it counts as open for good.
struct node *stream_for(const struct stat *s) {
  for (u32 i = 0; setup.output_size && i < LENGTH(streams); i++) {
    if (!has_inode(s, &setup.streams[i])) continue;
    if (!streams[i]) streams[i] = make_memory_file();
    streams[i]->open_count++;
    return streams[i];
  }
  return NULL;
}

void find_output_folders(void) {
  if (!setup.output_size) return;
  struct stat own = {0};
  sys(stat, setup.temporary, &own);
  scratch = node_at((const char *)setup.folder);
  temporary = node_at("/tmp");
  if (!temporary || !is_same_inode(&temporary->stat, &own)) temporary = node_at((const char *)setup.temporary);
  if (!scratch || !temporary) step_aside(REASON_FILES, 0);
  if (!setup.channel.socket) return;
  replies = make_memory_file();
  replies->open_count++;
}

void keep_reply(const struct transfer *t) {
  if (replies && t->size && file_size(replies) < MAX_OUTPUT) store_bytes(replies, file_size(replies), t, t->size);
}

struct report {
  u8 *at, *end;
  char path[MAX_PATH];
  u32 length; // of the path
};

// Returns how many bytes there was room for.
static u64 append(struct report *r, const void *bytes, u64 wanted) {
  u64 size = MIN(wanted, (u64)(r->end - r->at));
  if (size < wanted) run->facts |= FACT_OUTPUT_CUT;
  r->at = (u8 *)copy(r->at, bytes, size) + size;
  return size;
}

static u64 append_contents(struct report *r, struct node *n) {
  u64 done = 0;
  while (done < file_size(n) && !(run->facts & FACT_OUTPUT_CUT)) {
    u64 part = file_size(n) - done;
    const u8 *bytes = view_bytes(n, done, &part);
    done += append(r, bytes, part);
  }
  return done;
}

static void add_record(struct report *r, struct node *n) {
  struct output_record *record = (void *)r->at;
  if (sizeof *record + r->length > (u64)(r->end - r->at)) {
    run->facts |= FACT_OUTPUT_CUT;
    return;
  }
  *record = (struct output_record){.mode = n ? n->stat.st_mode : 0, .path_size = r->length};
  r->at += sizeof *record;
  append(r, r->path, r->length);
  if (n && is_regular(n)) record->size = append_contents(r, n);
  if (n && is_link(n)) record->size = append(r, target_of(n), text_length(target_of(n)));
}

// Returns false if the path would be too long.
static bool push_name(struct report *r, const struct entry *e) {
  if (r->length + 1 + e->length >= MAX_PATH) {
    run->facts |= FACT_OUTPUT_CUT;
    return false;
  }
  r->path[r->length] = '/';
  copy(r->path + r->length + 1, e->text, e->length);
  r->length += 1 + e->length;
  return true;
}

// Of the real files here only the input counts, and its folders. The rest are mounts of the sandbox.
static bool is_reported(const struct entry *e) {
  return e->node && (!e->node->disk || on_one_mount(e->node, e->folder));
}

// The tree may be deeper than the stack allows, so it goes back up by the folders' own names.
static void add_tree(struct report *r, struct node *top, const char *prefix) {
  r->length = text_length(prefix);
  copy(r->path, prefix, r->length);
  struct node *folder = top;
  const struct entry *e = NULL;
  while (!(run->facts & FACT_OUTPUT_CUT)) {
    e = next_entry(folder, e);
    if (!e && folder == top) return;
    if (!e) {
      e = folder->entry;
      folder = e->folder;
      r->length -= 1 + e->length;
    } else if (is_reported(e) && push_name(r, e)) {
      add_record(r, e->node);
      if (is_folder(e->node)) {
        folder = e->node;
        e = NULL;
      } else {
        r->length -= 1 + e->length;
      }
    }
  }
}

static void add_replies(struct report *r) {
  static const char name[] = "replies"; // as in package output
  r->length = sizeof name - 1;
  copy(r->path, name, r->length);
  add_record(r, replies);
}

void report_output(void) {
  if (!setup.output_size || run->status == STATUS_UNSUPPORTED) return;
  run->output_start = MIN(control->output_used, setup.output_size - MAX_OUTPUT);
  u8 *start = (u8 *)SHARED(setup.outputs) + run->output_start;
  struct report r;
  r.at = start;
  r.end = start + MAX_OUTPUT;
  r.length = 0;
  for (u32 i = 0; i < LENGTH(streams); i++) add_record(&r, streams[i]);
  if (replies) add_replies(&r);
  add_tree(&r, scratch, ".");
  add_tree(&r, temporary, "/tmp");
  run->output_size = r.at - start;
  control->output_used = run->output_start + run->output_size;
}

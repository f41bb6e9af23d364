// Follows a path through the tree, as Linux does.
#include "identity.h"
#include "paths.h"

#include <linux/magic.h>

enum { MAX_LINKS = 40, GO_ON = 1 };

RESTORED struct node *root_folder, *working_folder;
static const struct node *first_root;
static const struct entry *input_entry;

i64 read_path(struct path *p, u64 addr, u32 how) {
  p->rest = p->text + MAX_PATH;
  i64 error = copy_text_in(p->rest, addr, MAX_PATH);
  if (error) return error;
  return *p->rest || how & MAY_BE_EMPTY ? 0 : -ENOENT;
}

static void prepend(struct path *p, const char *text) {
  u64 length = text_length(text);
  if (length > (u64)(p->rest - p->text)) step_aside(REASON_LIMIT, 0);
  p->rest = copy(p->rest - length, text, length);
}

// A folder that has no node lies in /proc, or was opened before this kernel began. The walk starts again from its path.
static i64 start_outside(struct path *p, struct file *f) {
  if (type_of(f) != S_IFDIR) return -ENOTDIR;
  char name[MAX_PATH];
  if (f->ops == &descriptors_ops) copy(name, "/proc/self/fd", sizeof "/proc/self/fd");
  else if (!name_of_real(f->real, name)) step_aside(REASON_PROC, 0);
  prepend(p, "/");
  prepend(p, name);
  return GO_ON;
}

// The steps of a walk return GO_ON, 0 at its end, or an error. p->node is where it has got to.
static i64 start(struct path *p, u64 folder) {
  p->reached = IN_TREE;
  p->file = NULL;
  p->node = p->folder = working_folder;
  p->last = NO_NAME;
  p->ends_with_slash = false;
  if (*p->rest == '/' || (i32)folder == AT_FDCWD) return GO_ON;
  struct file *f = file_of(folder);
  if (!f) return -EBADF;
  p->node = f->node;
  if (*p->rest) return f->node ? GO_ON : start_outside(p, f);
  p->reached = OPEN_FILE;
  p->file = f;
  return 0;
}

static bool follows(const struct path *p, char *after, u32 how) {
  if (*after_slashes(after)) return true;
  if (p->ends_with_slash) return !(how & AS_NAME);
  return how & FOLLOW;
}

static i64 take_magic_link(struct path *p, struct file *f, struct node *n, u32 how) {
  p->node = n;
  p->ends_with_slash = *p->rest;
  char *next = after_slashes(p->rest);
  if (*next) {
    p->rest = next;
    return n ? GO_ON : start_outside(p, f);
  }
  p->reached = follows(p, p->rest, how) ? OPEN_FILE : MAGIC_LINK;
  p->file = f;
  return 0;
}

static i64 step_in_proc(struct path *p, u32 how) {
  u64 fd;
  switch (classify_in_proc(&p->rest, &fd)) {
  case OWN_DESCRIPTOR: return file_of(fd) ? take_magic_link(p, file_of(fd), file_of(fd)->node, how) : -ENOENT;
  case OWN_FOLDER: return take_magic_link(p, NULL, working_folder, how);
  case OWN_ROOT: return take_magic_link(p, NULL, root_folder, how);
  case OWN_DESCRIPTORS: p->reached = DESCRIPTORS; break;
  case OTHER_IN_PROC:
    prepend(p, "/");
    prepend(p, p->node->disk->path);
    p->reached = OUTSIDE;
  }
  p->node = NULL;
  p->ends_with_slash = false;
  return 0;
}

static enum last kind_of(struct name name) {
  if (name.text[0] != '.' || name.length > 2) return PLAIN_NAME;
  if (name.length == 1) return DOT;
  return name.text[1] == '.' ? TWO_DOTS : PLAIN_NAME;
}

static i64 step(struct path *p, u32 how, u32 *links) {
  if (*p->rest == '/') p->node = root_folder;
  p->rest = after_slashes(p->rest);
  p->folder = p->node;
  p->last = NO_NAME;
  if (!*p->rest) return 0;
  if (!is_folder(p->folder)) return -ENOTDIR;
  if (refusal(p->folder, X_OK)) return -EACCES;
  char *end = p->rest;
  while (*end && *end != '/') end++;
  p->name = (struct name){p->rest, end - p->rest};
  p->last = kind_of(p->name);
  p->ends_with_slash = *end;
  if (p->last == TWO_DOTS && p->folder != root_folder) p->node = parent_of(p->folder);
  if (p->last == PLAIN_NAME) {
    if (p->folder->model->mount->statfs.f_type == PROC_SUPER_MAGIC) return step_in_proc(p, how);
    i64 error = look_up(p->folder, p->name, &p->node);
    if (error) return error;
  }
  if (p->node && is_link(p->node) && follows(p, end, how)) {
    if (++*links > MAX_LINKS) return -ELOOP;
    p->rest = end;
    prepend(p, target_of(p->node));
    p->node = p->folder;
    return GO_ON;
  }
  p->rest = after_slashes(end);
  if (!*p->rest) return 0;
  return p->node ? GO_ON : -ENOENT;
}

// Most runs name only their input, and in the same words. The way there stays as it was until a real name goes.
static bool take_way_to_input(struct path *p) {
  bool is_known = input_node && root_folder == first_root && !real_name_is_gone && !identity.changed;
  if (!is_known || !same_text(p->rest, (const char *)setup.input_path)) return false;
  p->node = input_node;
  p->folder = input_entry->folder;
  p->name = (struct name){input_entry->text, input_entry->length};
  p->last = PLAIN_NAME;
  return true;
}

i64 walk(struct path *p, u64 folder, u32 how) {
  u32 links = 0;
  i64 result = start(p, folder);
  if (result == GO_ON && take_way_to_input(p)) return 0;
  while (result == GO_ON) result = step(p, how, &links);
  return result;
}

i64 find_name(struct path *p, u64 folder, u64 addr, u32 how) { return read_path(p, addr, how) ?: walk(p, folder, how); }

i64 find_file(struct path *p, u64 folder, u64 addr, u32 how) {
  i64 error = find_name(p, folder, addr, how);
  if (error) return error;
  if (p->reached == IN_TREE && !p->node) return -ENOENT;
  return p->ends_with_slash && !(p->node && is_folder(p->node)) ? -ENOTDIR : 0;
}

struct node *node_at(const char *path) {
  struct path p;
  p.rest = p.text + sizeof p.text - 1;
  *p.rest = 0;
  prepend(&p, path);
  return *path && !walk(&p, AT_FDCWD, FOLLOW) ? p.node : NULL;
}

static struct node *find_part(const u8 *path, const struct input *part) {
  struct node *n = node_at((const char *)path);
  if (!n || !is_regular(n)) step_aside(REASON_INPUT, 0);
  n->part = part;
  return n;
}

void find_input(void) {
  for (u32 i = 0; i < setup.channel.file_count; i++) find_part(setup.channel.files[i], file_part(i));
  input_node = find_part(setup.input_path, setup.channel.has_main ? &input : NULL);
  input_entry = input_node->entry;
  first_root = root_folder;
}

const char *path_of(struct node *n, char buffer[MAX_PATH]) {
  char *path = buffer + MAX_PATH - 1;
  *path = 0;
  for (; n != root_folder; n = n->entry->folder) {
    if (!n->entry || n->entry->length >= path - buffer) return NULL;
    path = (char *)copy(path - n->entry->length, n->entry->text, n->entry->length) - 1;
    *path = '/';
  }
  return *path ? path : "/";
}

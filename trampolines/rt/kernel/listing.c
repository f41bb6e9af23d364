// Open folders, and their listings.
#include "events.h"
#include "paths.h"

#include <dirent.h>

// An offset in a listing is 0, or this and how many names have gone by. Real file systems have their own marks,
// so a program can only go back to one that it was given.
static const i64 mark = 1L << 30;
// A listing that has ended shows no name that is made later, until it is rewound.
static const i64 end_mark = 2 * mark - 1;
enum { DOTS = 2 };

struct listing {
  u64 to, room, used;
  i64 error;
};

// Returns false if the name was not given.
static bool emit(struct listing *l, struct file *f, struct name name, u64 inode, u8 type, u32 passed) {
  union {
    struct folder_entry entry;
    u8 bytes[sizeof(struct folder_entry) + MAX_NAME + 1];
  } record;
  u64 filled = offsetof(struct folder_entry, name) + name.length + 1;
  u64 size = (filled + sizeof(u64) - 1) & -sizeof(u64);
  record.entry = (struct folder_entry){inode, mark + passed, size, type};
  copy(record.entry.name, name.text, name.length);
  record.entry.name[name.length] = 0;
  l->error = size > l->room - l->used ? -EINVAL : copy_out(l->to + l->used, &record, filled);
  if (l->error) return false;
  l->used += size;
  f->offset = mark + passed;
  return true;
}

static u32 passed_by(const struct file *f) { return f->offset ? f->offset - mark : 0; }

static bool emit_dots(struct listing *l, struct file *f, u64 own, u64 parent) {
  f->offset = mark + passed_by(f);
  if (passed_by(f) == 0 && !emit(l, f, (struct name){".", 1}, own, DT_DIR, 1)) return false;
  return passed_by(f) > 1 || emit(l, f, (struct name){"..", 2}, parent, DT_DIR, DOTS);
}

// f->state is the last entry that has gone by, unless the offset was moved.
static void list_folder(struct listing *l, struct file *f) {
  struct node *folder = f->node;
  list_disk(folder);
  if (!emit_dots(l, f, folder->stat.st_ino, parent_of(folder)->stat.st_ino)) return;
  for (struct entry *e = next_entry(folder, f->state); e; e = next_entry(folder, e)) {
    u64 inode = e->node ? e->node->stat.st_ino : e->inode;
    u8 type = e->node ? IFTODT(e->node->stat.st_mode) : e->type;
    bool is_due = is_present(e) && DOTS + e->position > passed_by(f);
    if (is_due && !emit(l, f, (struct name){e->text, e->length}, inode, type, DOTS + e->position)) return;
    f->state = e;
  }
  f->offset = end_mark;
}

static void list_descriptors(struct listing *l, struct file *f) {
  enum { FIRST_INODE = 2 };
  if (!emit_dots(l, f, FIRST_INODE, FIRST_INODE)) return;
  for (u32 fd = passed_by(f) - DOTS; fd < descriptor_room(); fd++) {
    if (!file_of(fd)) continue;
    char digits[sizeof "32768"];
    write_decimal(digits, fd);
    struct name name = {digits, text_length(digits)};
    if (!emit(l, f, name, FIRST_INODE + 1 + fd, DT_LNK, DOTS + fd + 1)) return;
  }
}

i64 sys_getdents64(const struct call *c) {
  struct file *f = usable_file_of(c->arg[0]);
  if (!f) return -EBADF;
  if (f->ops == &real_ops) return forward(c);
  struct listing l = {.to = c->arg[1], .room = (u32)c->arg[2]};
  if (f->ops == &descriptors_ops) list_descriptors(&l, f);
  else if (f->ops != &folder_ops) return -ENOTDIR;
  else if (is_removed(f->node)) return -ENOENT;
  else list_folder(&l, f);
  return l.used ? (i64)l.used : l.error;
}

static i64 folder_read(struct file *f, const struct transfer *t) {
  if (!t->size && (t->call->number == SYS_readv || t->call->number == SYS_preadv)) return 0;
  if (t->offset == &f->offset && f->offset) step_aside(REASON_SYSCALL, t->call->number); // a real mark may be too large
  return -EISDIR;
}

static i64 folder_seek(struct file *f, i64 offset, u32 whence) {
  if (whence > SEEK_HOLE || (whence == SEEK_SET && offset < 0)) return -EINVAL;
  if (whence == SEEK_CUR && !offset && !f->offset) return 0;
  if (whence != SEEK_SET || (offset && !within(offset, mark, 2 * mark))) step_aside(REASON_SYSCALL, SYS_lseek);
  f->offset = offset;
  f->state = NULL;
  return offset;
}

static i64 descriptors_stat(struct file *f, struct stat *s) {
  (void)f;
  return sys(stat, "/proc/self/fd", s);
}

const struct file_ops folder_ops = {
    NODE_OPS, .read = folder_read, .seek = folder_seek, .ioctl = refuse_ioctl, .ready = always_ready,
};

const struct file_ops descriptors_ops = {
    .read = folder_read,
    .seek = folder_seek,
    .stat = descriptors_stat,
    .ioctl = refuse_ioctl,
    .set_flags = keep_flags,
    .ready = always_ready,
    .lend = lend_nothing,
    .close = free_file,
};

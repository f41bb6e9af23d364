// What the open files that have a node have in common.
#include "node.h"

struct file *new_node_file(const struct file_ops *ops, struct node *n, u32 flags) {
  struct file *f = new_file(ops, flags, -1);
  f->node = n;
  if (!n->disk) n->open_count++;
  return f;
}

void close_node_file(struct file *f) {
  struct node *n = f->node;
  if (is_writable(f)) check_unwatched(n);
  drop_file_locks(f);
  free_file(f);
  if (n->disk) return;
  n->open_count--;
  drop_if_unused(n);
}

i64 stat_by_node(struct file *f, struct stat *s) {
  stat_node(f->node, s);
  return 0;
}

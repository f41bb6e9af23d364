// Ties files to the sets of epoll that watch them. A set lists the files that may be ready, in the order of their events.
#include "events.h"

struct watch *add_watch(struct watch_set *set, struct file *f, u32 fd) {
  struct watch *w = take_raw_block(sizeof *w);
  *w = (struct watch){.set = set, .file = f, .fd = fd, .next_of_file = f->watches};
  f->watches = w;
  link_after(set->watches.previous, &w->in_set);
  clear_ring(&w->in_ready);
  set->unprompted += f->ops->is_unprompted;
  return w;
}

void remove_watch(struct watch *w) {
  struct watch **link = &w->file->watches;
  while (*link != w) link = &(*link)->next_of_file;
  *link = w->next_of_file;
  leave_ring(&w->in_set);
  leave_ring(&w->in_ready);
  w->set->unprompted -= w->file->ops->is_unprompted;
  return_block(w, sizeof *w);
}

// A timer is only seen to have gone off when someone looks, so it may have to go before others.
void mark_ready(struct watch *w, u64 time) {
  if (!is_alone(&w->in_ready)) return;
  struct ring *ready = &w->set->ready, *place = ready->previous;
  while (place != ready && MEMBER_OF(place, struct watch, in_ready)->since > time) place = place->previous;
  w->since = time;
  link_after(place, &w->in_ready);
}

void notify_at(struct file *f, u32 events, u64 time) {
  for (struct watch *w = f->watches; w; w = w->next_of_file) {
    if (!(w->events & events)) continue;
    mark_ready(w, time);
    notify_at(&w->set->file, POLLIN, time);
  }
}

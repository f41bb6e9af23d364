// poll and ppoll.
#include "events.h"

static u16 events_of(const struct pollfd *p) {
  if (p->fd < 0) return 0;
  struct file *f = usable_file_of(p->fd);
  return f ? f->ops->ready(f, p->events) : POLLNVAL;
}

static i64 poll_list(struct pollfd *polled, u64 addr, u32 count, u64 span) {
  if (count && copy_in(polled, addr, count * sizeof *polled)) return -EFAULT;
  i64 ready = 0;
  for (u32 i = 0; i < count; i++) {
    polled[i].revents = events_of(&polled[i]);
    ready += polled[i].revents != 0;
  }
  i64 result = ready ?: wait_for_files(span);
  if (result == NOT_YET) return NOT_YET;
  struct pollfd *given = (struct pollfd *)addr;
  for (u32 i = 0; i < count; i++)
    if (copy_out((u64)&given[i].revents, &polled[i].revents, sizeof polled[i].revents)) return -EFAULT;
  return result;
}

static i64 poll_files(u64 addr, u32 count, u64 span) {
  struct pollfd few[64];
  if (count > descriptor_limit) return -EINVAL;
  if (count <= LENGTH(few)) return poll_list(few, addr, count, span);
  struct pollfd *many = take_raw_block(count * sizeof *many);
  i64 result = poll_list(many, addr, count, span);
  return_block(many, count * sizeof *many);
  return result;
}

i64 sys_poll(const struct call *c) { return poll_files(c->arg[0], c->arg[1], span_of_millis(c->arg[2])); }

i64 sys_ppoll(const struct call *c) {
  u64 span = FOR_EVER;
  i64 error = c->arg[2] ? read_nanos(c->arg[2], &span) : 0;
  if (!error) error = wait_with_mask(c->arg[3], c->arg[4]);
  if (error) return error;
  i64 result = poll_files(c->arg[0], c->arg[1], span);
  if (tells_time_left(result, span)) write_nanos(c->arg[2], time_left_of(span));
  return result;
}

bool polls_piped_input(const struct call *c) {
  if (!setup.piped_stdin || (c->number != SYS_poll && c->number != SYS_ppoll)) return false;
  struct pollfd p;
  for (u32 i = 0; i < (u32)c->arg[1] && !copy_in(&p, c->arg[0] + i * sizeof p, sizeof p); i++)
    if (p.events & READABLE && file_of(p.fd) && file_of(p.fd)->ops == &piped_input_ops) return true;
  return false;
}

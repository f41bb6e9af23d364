// The usual options of a socket. Any other steps aside.
#include "socket.h"

// Options that are on or off, and make no difference to a socket of ours.
static bool is_switch(u32 option) { return option == SO_REUSEADDR || option == SO_KEEPALIVE || option == SO_BROADCAST; }

struct bounds {
  u32 least, most;
};

// They are settings of the machine, which a real socket shows when it is asked for too little and too much.
static struct bounds bounds_of_buffer(enum direction_of_traffic direction, u32 option) {
  static struct bounds known[2];
  struct bounds *b = &known[direction];
  if (b->most) return *b;
  int ends[2];
  if (sys(socketpair, AF_UNIX, SOCK_STREAM, 0, ends)) step_aside(REASON_LIMIT, SYS_setsockopt);
  sys(setsockopt, ends[0], SOL_SOCKET, option, &(int){0}, sizeof(int));
  sys(getsockopt, ends[0], SOL_SOCKET, option, &b->least, &(u32){sizeof(int)});
  sys(setsockopt, ends[0], SOL_SOCKET, option, &(int){INT32_MAX}, sizeof(int));
  sys(getsockopt, ends[0], SOL_SOCKET, option, &b->most, &(u32){sizeof(int)});
  sys(close, ends[0]);
  sys(close, ends[1]);
  return *b;
}

// Linux doubles the size, to have room for its own records.
static i64 set_buffer_size(struct socket *s, enum direction_of_traffic direction, u32 option, u32 size) {
  struct bounds b = bounds_of_buffer(direction, option);
  s->buffer_size[direction] = MAX(MIN(2UL * size, b.most), b.least);
  if (direction == SENDING && is_roomy(s)) notify(&s->file, HAS_ROOM);
  return 0;
}

static i64 set_timeout(struct socket *s, enum direction_of_traffic direction, const struct call *c) {
  struct timeval time;
  if ((u32)c->arg[4] < sizeof time) return -EINVAL;
  if (copy_in(&time, c->arg[3], sizeof time)) return -EFAULT;
  if ((u64)time.tv_usec >= NANOS_PER_SECOND / NANOS_PER_MICRO) return -EDOM;
  if (time.tv_sec < 0) step_aside(REASON_SYSCALL, c->number);
  return nanos_from((struct timespec){time.tv_sec, time.tv_usec * NANOS_PER_MICRO}, &s->timeout[direction]);
}

i64 sys_setsockopt(const struct call *c) {
  u32 level = c->arg[1], option = c->arg[2], value;
  struct socket *s;
  i64 error = find_socket(c->arg[0], c->number, &s);
  if (error) return error;
  if ((i32)c->arg[4] < 0) return -EINVAL;
  if (level != SOL_SOCKET) return -EOPNOTSUPP;
  if ((u32)c->arg[4] < sizeof value) return -EINVAL;
  if (copy_in(&value, c->arg[3], sizeof value)) return -EFAULT;
  switch (option) {
  case SO_RCVBUF: return set_buffer_size(s, RECEIVING, option, value);
  case SO_SNDBUF: return set_buffer_size(s, SENDING, option, value);
  case SO_RCVTIMEO: return set_timeout(s, RECEIVING, c);
  case SO_SNDTIMEO: return set_timeout(s, SENDING, c);
  }
  if (!is_switch(option)) step_aside(REASON_SYSCALL, c->number);
  s->switches &= ~(1UL << option);
  s->switches |= (u64)(value != 0) << option;
  return 0;
}

static int number_for(struct socket *s, u32 option) {
  switch (option) {
  case SO_TYPE: return s->type;
  case SO_DOMAIN: return s->domain;
  case SO_PROTOCOL:
  case SO_ACCEPTCONN: return 0;
  case SO_ERROR: return -take_error(s);
  case SO_RCVBUF: return s->buffer_size[RECEIVING];
  case SO_SNDBUF: return s->buffer_size[SENDING];
  }
  if (!is_switch(option)) step_aside(REASON_SYSCALL, SYS_getsockopt);
  return s->switches >> option & 1;
}

static i64 tell_option(const struct call *c, const void *value, u32 size, u32 room) {
  size = MIN(size, room);
  if (size && copy_out(c->arg[3], value, size)) return -EFAULT;
  return copy_out(c->arg[4], &size, sizeof size);
}

i64 sys_getsockopt(const struct call *c) {
  u32 level = c->arg[1], option = c->arg[2];
  struct socket *s;
  i64 error = find_socket(c->arg[0], c->number, &s);
  if (error) return error;
  if (level != SOL_SOCKET) return -EOPNOTSUPP;
  i32 room;
  if (copy_in(&room, c->arg[4], sizeof room)) return -EFAULT;
  if (room < 0) return -EINVAL;
  if (option == SO_PEERCRED) {
    struct ucred peer = {sys(getpid), sys(geteuid), sys(getegid)};
    return tell_option(c, &peer, sizeof peer, room);
  }
  int number = number_for(s, option);
  return tell_option(c, &number, sizeof number, room);
}

// The options of sockets. On a pair, an unusual one steps aside. The network only remembers those.
#include "network.h"

#include <netinet/tcp.h>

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

static bool is_shared_option(u32 level, u32 option) {
  bool has_effect = option == SO_RCVBUF || option == SO_SNDBUF || option == SO_RCVTIMEO || option == SO_SNDTIMEO;
  return level == SOL_SOCKET && (has_effect || is_switch(option));
}

static i64 remember_option(struct network_socket *s, const struct call *c) {
  struct option given = {c->arg[1], c->arg[2], 0}, *place = find_option(s, given.level, given.name);
  if ((u32)c->arg[4] && copy_in(&given.value, c->arg[3], MIN((u32)c->arg[4], sizeof given.value))) return -EFAULT;
  if (!place && s->option_count < MAX_OPTIONS) place = &s->options[s->option_count++];
  if (place) *place = given;
  return 0;
}

i64 sys_setsockopt(const struct call *c) {
  u32 level = c->arg[1], option = c->arg[2], value;
  struct socket *s;
  i64 error = find_socket(c->arg[0], c->number, &s);
  if (error) return error;
  if ((i32)c->arg[4] < 0) return -EINVAL;
  if (as_network(s) && !is_shared_option(level, option)) return remember_option(as_network(s), c);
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
  case SO_PROTOCOL: return s->domain != AF_INET && s->domain != AF_INET6 ? 0 : s->type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP;
  case SO_ACCEPTCONN: return as_network(s) && as_network(s)->is_listening;
  case SO_ERROR: return -take_error(s);
  case SO_RCVBUF: return s->buffer_size[RECEIVING];
  case SO_SNDBUF: return s->buffer_size[SENDING];
  }
  if (is_switch(option)) return s->switches >> option & 1;
  if (!as_network(s)) step_aside(REASON_SYSCALL, SYS_getsockopt);
  const struct option *remembered = find_option(as_network(s), SOL_SOCKET, option);
  return remembered ? remembered->value : 0;
}

static i64 tell_option(const struct call *c, const void *value, u32 size, u32 room) {
  size = MIN(size, room);
  if (size && copy_out(c->arg[3], value, size)) return -EFAULT;
  return copy_out(c->arg[4], &size, sizeof size);
}

static i64 tell_protocol_option(struct network_socket *s, const struct call *c, u32 room) {
  enum { SEGMENT_SIZE = 32768, ORIGINAL_DESTINATION = 80 };
  u32 level = c->arg[1], name = c->arg[2];
  const struct option *remembered = find_option(s, level, name);
  if (level == IPPROTO_TCP && name == TCP_INFO) {
    struct tcp_info info = {.tcpi_state = s->socket.shut & NO_RECEIVING ? TCP_CLOSE_WAIT : TCP_ESTABLISHED, .tcpi_snd_mss = SEGMENT_SIZE};
    return tell_option(c, &info, sizeof info, room);
  }
  if (level == IPPROTO_IP && name == IP_OPTIONS) return tell_option(c, NULL, 0, room);
  if (level != IPPROTO_TCP && name == ORIGINAL_DESTINATION) return -ENOENT;
  int value = level == IPPROTO_TCP && name == TCP_MAXSEG ? SEGMENT_SIZE : 0;
  return tell_option(c, remembered ? &remembered->value : &value, sizeof value, room);
}

i64 sys_getsockopt(const struct call *c) {
  u32 level = c->arg[1], option = c->arg[2];
  struct socket *s;
  i64 error = find_socket(c->arg[0], c->number, &s);
  if (error) return error;
  if (level != SOL_SOCKET && !as_network(s)) return -EOPNOTSUPP;
  i32 room;
  if (copy_in(&room, c->arg[4], sizeof room)) return -EFAULT;
  if (room < 0) return -EINVAL;
  if (level != SOL_SOCKET) return tell_protocol_option(as_network(s), c, room);
  if (option == SO_PEERCRED) {
    struct ucred peer = {sys(getpid), sys(geteuid), sys(getegid)};
    return tell_option(c, &peer, sizeof peer, room);
  }
  int number = number_for(s, option);
  return tell_option(c, &number, sizeof number, room);
}

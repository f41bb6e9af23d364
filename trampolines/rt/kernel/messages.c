// The calls that send and receive. They check their arguments, and leave the rest to the socket.
#include "network.h"

enum {
  SEND_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE | MSG_EOR,
  RECEIVE_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL | MSG_PEEK | MSG_WAITALL | MSG_TRUNC | MSG_CMSG_CLOEXEC,
  LOOPBACK_INDEX = 1,
};

// Where a message is to go, and whether something comes with it.
struct extras {
  u64 address;
  u32 address_size;
  bool has_control;
};

static i64 send_with(struct socket *s, const struct transfer *t, u32 flags, struct extras e) {
  struct message m = {.transfer = t, .flags = flags};
  struct address to;
  if (!as_network(s)) {
    if (e.address || e.has_control || flags & ~SEND_FLAGS) step_aside(REASON_SYSCALL, t->call->number);
    return send_message(s, &m);
  }
  if (flags & MSG_FASTOPEN) return -EOPNOTSUPP;
  if (e.address && s->type == SOCK_DGRAM) m.to = &to;
  i64 error = m.to ? read_address(&to, e.address, e.address_size) : 0;
  return error ?: send_to_network(as_network(s), &m);
}

static i64 receive(struct socket *s, struct message *m) {
  if (as_network(s) && m->flags & MSG_ERRQUEUE) return -EAGAIN;
  if (m->flags & ~RECEIVE_FLAGS) step_aside(REASON_SYSCALL, m->transfer->call->number);
  return as_network(s) ? receive_from_network(as_network(s), m) : receive_message(s, m);
}

static i64 tell_sender(struct socket *s, u64 to, u64 room_addr) {
  static const struct address none;
  return tell_address(as_network(s) && s->type == SOCK_DGRAM ? &as_network(s)->remote : &none, to, room_addr);
}

// For sendto and recvfrom.
static i64 describe_buffer(const struct call *c, struct iovec *part, struct transfer *t, struct socket **s) {
  *part = (struct iovec){(void *)c->arg[1], MIN(c->arg[2], MAX_TRANSFER)};
  *t = (struct transfer){.call = c, .parts = part, .count = 1, .size = part->iov_len};
  return is_user_range(c->arg[1], t->size) ? find_socket(c->arg[0], c->number, s) : -EFAULT;
}

i64 sys_sendto(const struct call *c) {
  struct iovec part;
  struct transfer t;
  struct socket *s;
  return describe_buffer(c, &part, &t, &s) ?: send_with(s, &t, c->arg[3], (struct extras){c->arg[4], c->arg[5], false});
}

i64 sys_recvfrom(const struct call *c) {
  struct iovec part;
  struct transfer t;
  struct socket *s;
  i64 size = describe_buffer(c, &part, &t, &s);
  if (!size) size = receive(s, &(struct message){.transfer = &t, .flags = c->arg[3]});
  if (failed(size) || !c->arg[4]) return size;
  return tell_sender(s, c->arg[4], c->arg[5]) ?: size;
}

// What sendmsg and recvmsg are given.
struct envelope {
  struct socket *socket;
  struct msghdr header;
  struct transfer transfer;
  struct iovec parts[MAX_PARTS];
};

static i64 open_envelope(const struct call *c, struct envelope *e) {
  i64 error = find_socket(c->arg[0], c->number, &e->socket) ?: copy_in(&e->header, c->arg[1], sizeof e->header);
  if (error) return error;
  u64 count = e->header.msg_iovlen;
  if (e->header.msg_name && (i32)e->header.msg_namelen < 0) return -EINVAL;
  if (count > MAX_PARTS) return -EMSGSIZE;
  if (count && copy_in(e->parts, (u64)e->header.msg_iov, count * sizeof *e->parts)) return -EFAULT;
  e->transfer = (struct transfer){.call = c, .parts = e->parts, .count = count};
  for (const struct iovec *part = e->parts; part < e->parts + count; part++) {
    if (part->iov_len > MAX_TRANSFER - e->transfer.size) step_aside(REASON_LIMIT, c->number);
    if (!is_user_range((u64)part->iov_base, part->iov_len)) error = -EFAULT;
    e->transfer.size += part->iov_len;
  }
  return error;
}

i64 sys_sendmsg(const struct call *c) {
  struct envelope e;
  i64 error = open_envelope(c, &e);
  if (error) return error;
  const struct msghdr *h = &e.header;
  struct extras extras = {h->msg_namelen ? (u64)h->msg_name : 0, h->msg_namelen, h->msg_controllen};
  return send_with(e.socket, &e.transfer, c->arg[2], extras);
}

// The one control message that there is: where a datagram was sent to.
struct destination {
  struct cmsghdr header;
  union {
    struct in_pktinfo four;
    struct in6_pktinfo six;
  };
};

static bool is_on(struct network_socket *s, u32 level, u32 name) {
  const struct option *o = find_option(s, level, name);
  return o && o->value;
}

// Returns its size, or 0 if the program has not asked for it.
static u64 describe_destination(struct network_socket *s, struct destination *d) {
  if (!s || s->socket.type != SOCK_DGRAM) return 0;
  struct address to = reachable_address(&s->local);
  if (to.family == AF_INET && is_on(s, IPPROTO_IP, IP_PKTINFO)) {
    *d = (struct destination){.header = {CMSG_LEN(sizeof d->four), IPPROTO_IP, IP_PKTINFO}};
    d->four = (struct in_pktinfo){LOOPBACK_INDEX, to.four.sin_addr, to.four.sin_addr};
    return CMSG_SPACE(sizeof d->four);
  }
  if (to.family == AF_INET6 && is_on(s, IPPROTO_IPV6, IPV6_RECVPKTINFO)) {
    *d = (struct destination){.header = {CMSG_LEN(sizeof d->six), IPPROTO_IPV6, IPV6_PKTINFO}};
    d->six = (struct in6_pktinfo){to.six.sin6_addr, LOOPBACK_INDEX};
    return CMSG_SPACE(sizeof d->six);
  }
  return 0;
}

static i64 close_envelope(const struct envelope *e, const struct message *m, struct msghdr *given) {
  struct destination d;
  int flags = (m->truncated ? MSG_TRUNC : 0) | (m->flags & MSG_CMSG_CLOEXEC);
  size_t size = describe_destination(as_network(e->socket), &d);
  if (size && e->header.msg_controllen < d.header.cmsg_len) {
    flags |= MSG_CTRUNC;
    size = 0;
  }
  size = MIN(size, e->header.msg_controllen);
  i64 error = e->header.msg_name ? tell_sender(e->socket, (u64)e->header.msg_name, (u64)&given->msg_namelen) : 0;
  if (!error && size) error = copy_out((u64)e->header.msg_control, &d, size);
  if (!error) error = copy_out((u64)&given->msg_flags, &flags, sizeof flags);
  return error ?: copy_out((u64)&given->msg_controllen, &size, sizeof size);
}

i64 sys_recvmsg(const struct call *c) {
  struct envelope e;
  struct message m = {.transfer = &e.transfer, .flags = c->arg[2]};
  i64 size = open_envelope(c, &e) ?: receive(e.socket, &m);
  return failed(size) ? size : close_envelope(&e, &m, (struct msghdr *)c->arg[1]) ?: size;
}

// Makes a call of several messages as so many calls of one.
static i64 for_each_message(const struct call *c, syscall_fn *handler, u32 count) {
  struct socket *s;
  i64 error = find_socket(c->arg[0], c->number, &s);
  if (!error && !as_network(s)) step_aside(REASON_SYSCALL, c->number);
  struct mmsghdr *list = (struct mmsghdr *)c->arg[1];
  u32 done = 0;
  while (!error && done < count) {
    struct call one = {.number = c->number, .arg = {c->arg[0], (u64)&list[done], c->arg[3] & ~MSG_WAITFORONE}};
    i64 size = handler(&one);
    error = failed(size) ? size : copy_out((u64)&list[done].msg_len, &size, sizeof list->msg_len);
    done += !error;
  }
  return done ?: error;
}

i64 sys_sendmmsg(const struct call *c) { return for_each_message(c, sys_sendmsg, MIN((u32)c->arg[2], MAX_PARTS)); }

// The peer sends one message at a time.
i64 sys_recvmmsg(const struct call *c) { return for_each_message(c, sys_recvmsg, MIN((u32)c->arg[2], 1)); }

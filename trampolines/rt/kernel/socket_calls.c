// The calls that make sockets, and send and receive. They check their arguments, and leave the rest to the socket.
#include "socket.h"

enum { TYPE_BITS = 0xf };
enum {
  SEND_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE | MSG_EOR,
  RECEIVE_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL | MSG_PEEK | MSG_WAITALL | MSG_TRUNC | MSG_CMSG_CLOEXEC,
};

// What the sandbox says of a call. That never changes, so it is asked once.
enum verdict { NOT_ASKED, ALLOWED, REFUSED };

// Linux itself would say EINVAL of this type.
static bool sockets_are_refused(void) {
  static enum verdict verdict;
  if (!verdict) verdict = sys(socket, AF_UNIX, -1, 0) == -EACCES ? REFUSED : ALLOWED;
  return verdict == REFUSED;
}

// And EFAULT of this address.
static bool pairs_are_refused(u32 type) {
  static enum verdict verdicts[TYPE_BITS + 1];
  if (!verdicts[type]) verdicts[type] = sys(socketpair, AF_UNIX, type, 0, NULL) == -EACCES ? REFUSED : ALLOWED;
  return verdicts[type] == REFUSED;
}

i64 sys_socket(const struct call *c) { return sockets_are_refused() ? -EACCES : open_real_file(c, c->arg[1] & SOCK_CLOEXEC); }

i64 sys_socketpair(const struct call *c) {
  u32 domain = c->arg[0], type = c->arg[1] & TYPE_BITS, flags = c->arg[1] & ~TYPE_BITS;
  if (domain == AF_UNIX ? pairs_are_refused(type) : sockets_are_refused()) return -EACCES;
  if (flags & ~CREATION_FLAGS) return -EINVAL;
  bool is_known = type == SOCK_STREAM || type == SOCK_DGRAM || type == SOCK_SEQPACKET;
  if (domain != AF_UNIX || !is_known || (u32)c->arg[2]) step_aside(REASON_SYSCALL, c->number);
  int fds[2];
  i64 error = free_pair(fds) ?: copy_out(c->arg[3], fds, sizeof fds);
  if (error) return error;
  struct socket *first = new_socket(domain, type, flags), *second = new_socket(domain, type, flags);
  join_sockets(first, second);
  install(fds[0], &first->file, flags & O_CLOEXEC);
  install(fds[1], &second->file, flags & O_CLOEXEC);
  return 0;
}

i64 sys_shutdown(const struct call *c) {
  static const u32 directions[] = {[SHUT_RD] = NO_RECEIVING, [SHUT_WR] = NO_SENDING, [SHUT_RDWR] = NO_TRAFFIC};
  struct socket *s;
  i64 error = find_socket(c->arg[0], c->number, &s);
  if (error) return error;
  if ((u32)c->arg[1] >= LENGTH(directions)) return -EINVAL;
  shut_down(s, directions[(u32)c->arg[1]]);
  return 0;
}

// Gives as much of an address as there is room for, and its whole size.
static i64 tell_address(const void *address, i32 size, u64 to, u64 room_addr) {
  i32 room;
  if (copy_in(&room, room_addr, sizeof room)) return -EFAULT;
  if (room < 0) return -EINVAL;
  if (copy_out(room_addr, &size, sizeof size)) return -EFAULT;
  return MIN(room, size) ? copy_out(to, address, MIN(room, size)) : 0;
}

// A socket of a pair has no name, so its address is only a family.
static i64 tell_name(const struct call *c, bool of_peer) {
  struct socket *s;
  i64 error = find_socket(c->arg[0], c->number, &s);
  if (error) return error;
  if (of_peer && !s->connected) return -ENOTCONN;
  sa_family_t family = s->domain;
  return tell_address(&family, sizeof family, c->arg[1], c->arg[2]);
}

i64 sys_getsockname(const struct call *c) { return tell_name(c, false); }
i64 sys_getpeername(const struct call *c) { return tell_name(c, true); }

static i64 send_or_step_aside(struct socket *s, const struct transfer *t, u32 flags, bool has_extras) {
  if (has_extras || flags & ~SEND_FLAGS) step_aside(REASON_SYSCALL, t->call->number);
  return send_message(s, &(struct message){.transfer = t, .flags = flags});
}

static i64 receive_or_step_aside(struct socket *s, struct message *m) {
  if (m->flags & ~RECEIVE_FLAGS) step_aside(REASON_SYSCALL, m->transfer->call->number);
  return receive_message(s, m);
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
  return describe_buffer(c, &part, &t, &s) ?: send_or_step_aside(s, &t, c->arg[3], c->arg[4]);
}

i64 sys_recvfrom(const struct call *c) {
  struct iovec part;
  struct transfer t;
  struct socket *s;
  i64 size = describe_buffer(c, &part, &t, &s);
  if (!size) size = receive_or_step_aside(s, &(struct message){.transfer = &t, .flags = c->arg[3]});
  if (failed(size) || !c->arg[4]) return size;
  return tell_address(NULL, 0, c->arg[4], c->arg[5]) ?: size;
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
  bool has_address = e.header.msg_name && e.header.msg_namelen;
  return send_or_step_aside(e.socket, &e.transfer, c->arg[2], has_address || e.header.msg_controllen);
}

i64 sys_recvmsg(const struct call *c) {
  struct envelope e;
  struct message m = {.transfer = &e.transfer, .flags = c->arg[2]};
  i64 size = open_envelope(c, &e) ?: receive_or_step_aside(e.socket, &m);
  if (failed(size)) return size;
  struct msghdr *given = (struct msghdr *)c->arg[1];
  int flags = (m.truncated ? MSG_TRUNC : 0) | (m.flags & MSG_CMSG_CLOEXEC);
  i64 error = e.header.msg_name ? tell_address(NULL, 0, (u64)e.header.msg_name, (u64)&given->msg_namelen) : 0;
  if (!error) error = copy_out((u64)&given->msg_flags, &flags, sizeof flags);
  if (!error) error = copy_out((u64)&given->msg_controllen, &(size_t){0}, sizeof(size_t));
  return error ?: size;
}

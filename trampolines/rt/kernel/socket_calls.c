// The calls that make sockets, name them and connect them. They check their arguments, and leave the rest to the socket.
#include "../run/notices.h"
#include "network.h"

enum { TYPE_BITS = 0xf };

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

i64 sys_socket(const struct call *c) {
  u32 domain = c->arg[0], type = c->arg[1] & TYPE_BITS, flags = c->arg[1] & ~TYPE_BITS;
  if (setup.channel.socket) return flags & ~CREATION_FLAGS ? -EINVAL : open_network_socket(domain, type, c->arg[2], flags);
  if (!input_uses) note(NOTICE_SOCKET, 0, "");
  return sockets_are_refused() ? -EACCES : open_real_file(c, flags & SOCK_CLOEXEC);
}

i64 sys_socketpair(const struct call *c) {
  u32 domain = c->arg[0], type = c->arg[1] & TYPE_BITS, flags = c->arg[1] & ~TYPE_BITS;
  if (domain == AF_UNIX ? pairs_are_refused(type) : setup.channel.socket || sockets_are_refused()) return -EACCES;
  if (flags & ~CREATION_FLAGS) return -EINVAL;
  bool is_known = type == SOCK_STREAM || type == SOCK_DGRAM || type == SOCK_SEQPACKET;
  if (domain != AF_UNIX || !is_known || (u32)c->arg[2]) step_aside(REASON_SYSCALL, c->number);
  int fds[2];
  i64 error = free_pair(fds) ?: copy_out(c->arg[3], fds, sizeof fds);
  if (error) return error;
  struct socket *first = new_socket(sizeof *first, &pair_ops, domain, type, flags);
  struct socket *second = new_socket(sizeof *second, &pair_ops, domain, type, flags);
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
  if (as_network(s) && !s->connected && !as_network(s)->is_listening) return -ENOTCONN;
  shut_down(s, directions[(u32)c->arg[1]]);
  return 0;
}

// A socket of a pair has no name, so its address is only a family.
static i64 tell_name(const struct call *c, bool of_peer) {
  struct socket *s;
  i64 error = find_socket(c->arg[0], c->number, &s);
  if (error) return error;
  if (of_peer && !s->connected) return -ENOTCONN;
  struct address name = any_address(s->domain);
  const struct network_socket *n = as_network(s);
  if (n && n->local.size) name = of_peer ? n->remote : n->local;
  return tell_address(&name, c->arg[1], c->arg[2]);
}

i64 sys_getsockname(const struct call *c) { return tell_name(c, false); }
i64 sys_getpeername(const struct call *c) { return tell_name(c, true); }

// A server that was refused its socket may go on trying to serve on none.
static i64 find_network_socket(const struct call *c, struct network_socket **n) {
  enum { MAX_FAILURES = 256 };
  static u32 failures;
  struct socket *s;
  i64 error = find_socket(c->arg[0], c->number, &s);
  if (error && starting_up && ++failures == MAX_FAILURES) end_run(STATUS_TIMED_OUT, 0);
  if (error) return error;
  *n = as_network(s);
  if (!*n) step_aside(REASON_SYSCALL, c->number);
  return 0;
}

i64 sys_bind(const struct call *c) {
  struct network_socket *s;
  struct address a;
  return find_network_socket(c, &s) ?: read_address(&a, c->arg[1], c->arg[2]) ?: bind_to(s, &a);
}

i64 sys_connect(const struct call *c) {
  struct network_socket *s;
  struct address a;
  return find_network_socket(c, &s) ?: read_address(&a, c->arg[1], c->arg[2]) ?: connect_to(s, &a);
}

i64 sys_listen(const struct call *c) {
  struct network_socket *s;
  return find_network_socket(c, &s) ?: start_listening(s);
}

static i64 accept_with(const struct call *c, u32 flags) {
  struct network_socket *s;
  if (flags & ~CREATION_FLAGS) return -EINVAL;
  return find_network_socket(c, &s) ?: accept_peer(s, flags, c->arg[1], c->arg[2]);
}

i64 sys_accept(const struct call *c) { return accept_with(c, 0); }
i64 sys_accept4(const struct call *c) { return accept_with(c, c->arg[3]); }

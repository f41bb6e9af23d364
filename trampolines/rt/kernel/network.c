// A socket of the emulated network. What it sends goes nowhere, and only the peer sends to it.
#include "network.h"

#include "../run/notices.h"

#include <sys/ioctl.h>

static RESTORED u16 spare_ports;

static bool is_stream(const struct network_socket *s) { return s->socket.type != SOCK_DGRAM; }

// A real socket, which --allow-network lets a program make, is left to the fork server.
i64 find_socket(u64 fd, u64 number, struct socket **s) {
  struct file *f = usable_file_of(fd);
  if (!f) return -EBADF;
  *s = (struct socket *)f;
  if (f->ops == &pair_ops || f->ops == &network_ops) return 0;
  if (type_of(f) == S_IFSOCK) step_aside(REASON_SYSCALL, number);
  return -ENOTSOCK;
}

static struct network_socket *new_network_socket(u32 domain, u32 type, u32 flags) {
  return (struct network_socket *)new_socket(sizeof(struct network_socket), &network_ops, domain, type, flags);
}

// The judge's sandbox has the same rules, in peer/calls.go.
static i64 check_kind(u32 domain, u32 type, u32 protocol) {
  bool is_usual = type == SOCK_STREAM || type == SOCK_DGRAM;
  switch (domain) {
  case AF_UNIX: return is_usual || type == SOCK_SEQPACKET ? 0 : -ESOCKTNOSUPPORT;
  case AF_NETLINK: return protocol == NETLINK_ROUTE ? 0 : -EPROTONOSUPPORT;
  case AF_INET:
  case AF_INET6:
    if (!is_usual) return -EPERM;
    return !protocol || protocol == (type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP) ? 0 : -EPROTONOSUPPORT;
  }
  return -EAFNOSUPPORT;
}

i64 open_network_socket(u32 domain, u32 type, u32 protocol, u32 flags) {
  i64 fd = check_kind(domain, type, protocol) ?: free_descriptor(0);
  if (failed(fd)) return fd;
  install(fd, &new_network_socket(domain, domain == AF_NETLINK ? SOCK_DGRAM : type, flags)->socket.file, flags & O_CLOEXEC);
  return fd;
}

static void give_name(struct network_socket *s, struct address a) {
  s->local = a.family == AF_UNIX || port_of(&a) ? a : with_port(a, SPARE_PORT + spare_ports++ % (PEER_PORT - SPARE_PORT));
  if (a.family != AF_NETLINK) return;
  s->local.link.nl_pid = process_id;
  s->remote = any_address(AF_NETLINK);
}

static void open_door(struct network_socket *s) {
  note_place_of(NOTICE_LISTENS, &s->socket, &s->local);
  if (is_channel(&s->socket, &s->local)) peer_sees_door(s);
}

i64 bind_to(struct network_socket *s, const struct address *a) {
  if (a->family != s->socket.domain && (a->family != AF_UNSPEC || s->socket.domain != AF_INET)) return -EAFNOSUPPORT;
  if (s->local.size) return -EINVAL;
  struct address name = *a;
  name.family = s->socket.domain;
  give_name(s, name);
  if (!is_stream(s) && (port_of(&name) || name.family == AF_UNIX)) open_door(s);
  return 0;
}

i64 start_listening(struct network_socket *s) {
  if (!is_stream(s)) return -EOPNOTSUPP;
  if (s->socket.connected) return -EINVAL;
  if (!s->local.size) give_name(s, any_address(s->socket.domain));
  s->is_listening = true;
  open_door(s);
  return 0;
}

static i64 wait_for_caller(const struct socket *door) {
  asks_in_vain++;
  if (door->file.flags & O_NONBLOCK) return -EAGAIN;
  return door->timeout[RECEIVING] ? wait_up_to(door->timeout[RECEIVING]) ?: -EAGAIN : NOT_YET;
}

i64 accept_peer(struct network_socket *door, u32 flags, u64 to, u64 room_addr) {
  if (!is_stream(door)) return -EOPNOTSUPP;
  if (!door->is_listening || door->socket.shut & NO_RECEIVING) return -EINVAL;
  if (!peer_is_calling(door)) return wait_for_caller(&door->socket);
  struct address local = reachable_address(&door->local), remote = with_port(local, PEER_PORT);
  i64 error = to ? tell_address(&remote, to, room_addr) : 0, fd = error ?: free_descriptor(0);
  if (failed(fd)) return fd;
  struct network_socket *s = new_network_socket(door->socket.domain, door->socket.type, flags);
  s->local = local;
  s->remote = remote;
  s->socket.connected = true;
  copy(s->socket.timeout, door->socket.timeout, sizeof s->socket.timeout);
  install(fd, &s->socket.file, flags & O_CLOEXEC);
  peer_joins(s);
  return fd;
}

// Returns whether the peer is there, and takes the program for its client.
static bool meets_peer(struct network_socket *s, const struct address *a) {
  if (!s->local.size) give_name(s, with_port(*a, 0));
  if (!is_channel(&s->socket, a) || !peer_is_absent() || peer_has_stream()) return false;
  s->remote = *a;
  control->session.is_client = true;
  peer_joins(s);
  return true;
}

static i64 refuse_connection(struct socket *s) {
  if (s->domain == AF_UNIX) return -ENOENT;
  if (!(s->file.flags & O_NONBLOCK)) return -ECONNREFUSED;
  s->error = -ECONNREFUSED;
  shut_down(s, NO_TRAFFIC);
  return -EINPROGRESS;
}

// A datagram socket meets the peer only when it sends: the C library connects one to find out about an address.
i64 connect_to(struct network_socket *s, const struct address *a) {
  if (a->family == AF_UNSPEC) {
    s->socket.connected = false;
    return 0;
  }
  if (a->family != s->socket.domain) return -EAFNOSUPPORT;
  if (s->is_listening || (is_stream(s) && s->socket.connected)) return -EISCONN;
  if (s->socket.error) return take_error(&s->socket);
  if (is_stream(s)) note_place_of(NOTICE_CONNECTS, &s->socket, a);
  bool is_there = is_stream(s) ? meets_peer(s, a) : a->family != AF_UNIX || is_channel(&s->socket, a);
  if (!is_there) return refuse_connection(&s->socket);
  if (!s->local.size) give_name(s, with_port(*a, 0));
  s->remote = *a;
  s->socket.connected = true;
  notify(&s->socket.file, HAS_ROOM);
  return 0;
}

static i64 send_datagram(struct network_socket *s, const struct message *m) {
  const struct transfer *t = m->transfer;
  if (s->socket.domain == AF_NETLINK) {
    if (!s->local.size) give_name(s, any_address(AF_NETLINK));
    return answer_netlink(s, t);
  }
  if (!m->to && !s->socket.connected) return -EDESTADDRREQ;
  if (t->size > MAX_DATAGRAM && s->socket.domain != AF_UNIX) return -EMSGSIZE;
  if (readable_size(t, t->size) < t->size) return -EFAULT;
  const struct address to = m->to ? *m->to : s->remote;
  if (!peer_was_let_in()) note_place_of(NOTICE_CONNECTS, &s->socket, &to);
  meets_peer(s, &to);
  if (is_peers_socket(&s->socket.file)) keep_reply(t);
  return t->size;
}

i64 send_to_network(struct network_socket *s, const struct message *m) {
  const struct transfer *t = m->transfer;
  asks_in_vain = 0;
  if (s->socket.error) return take_error(&s->socket);
  if (!is_stream(s)) return send_datagram(s, m);
  if (!s->socket.connected || s->socket.shut & NO_SENDING) {
    if (!(m->flags & MSG_NOSIGNAL)) raise_signal(SIGPIPE);
    return -EPIPE;
  }
  if (readable_size(t, t->size) < t->size) return -EFAULT;
  keep_reply(t);
  return t->size;
}

// A program that is told of an end again and again does not poll, but hangs.
static void count_ask(const struct socket *s) { asks_in_vain = s->received.first || s->shut & NO_RECEIVING ? 0 : asks_in_vain + 1; }

i64 receive_from_network(struct network_socket *s, struct message *m) {
  if (is_stream(s) && !s->socket.connected && !s->socket.error) return -ENOTCONN;
  count_ask(&s->socket);
  return receive_message(&s->socket, m);
}

struct option *find_option(struct network_socket *s, u32 level, u32 name) {
  for (struct option *o = s->options; o < s->options + s->option_count; o++)
    if (o->level == level && o->name == name) return o;
  return NULL;
}

static i64 network_read(struct file *f, const struct transfer *t) {
  return t->size ? receive_from_network((struct network_socket *)f, &(struct message){.transfer = t}) : 0;
}

static i64 network_write(struct file *f, const struct transfer *t) {
  return send_to_network((struct network_socket *)f, &(struct message){.transfer = t});
}

static i64 network_ready(struct file *f, u16 events) {
  const struct network_socket *s = (struct network_socket *)f;
  count_ask(&s->socket);
  if (s->is_listening) return peer_is_calling(s) ? events & READABLE : 0;
  return socket_ready(f, events) | (is_stream(s) && !s->socket.connected ? POLLHUP : 0);
}

static i64 network_ioctl(struct file *f, const struct call *c) {
  if (is_interface_request(c->arg[1])) return describe_interface(c);
  return (u32)c->arg[1] == TIOCOUTQ ? copy_out(c->arg[2], &(int){0}, sizeof(int)) : socket_ioctl(f, c);
}

static void network_close(struct file *f) {
  struct network_socket *s = (struct network_socket *)f;
  peer_loses(s);
  clear_queue(&s->socket.received);
  return_block(s, sizeof *s);
}

const struct file_ops network_ops = {
    .notifies = true,
    .read = network_read,
    .write = network_write,
    .stat = socket_stat,
    .ioctl = network_ioctl,
    .set_flags = keep_flags,
    .ready = network_ready,
    .lend = socket_lend,
    .close = network_close,
};

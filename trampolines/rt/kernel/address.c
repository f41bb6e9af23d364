// The addresses of sockets.
#include "../run/notices.h"
#include "network.h"

enum { PATH_OFFSET = offsetof(struct sockaddr_un, sun_path), PATH_ROOM = sizeof(struct sockaddr_un) - PATH_OFFSET + 1 };

i64 read_address(struct address *a, u64 from, u32 size) {
  *a = (struct address){.size = MIN(size, sizeof a->local)};
  if (size > sizeof(struct sockaddr_storage) || size < sizeof a->family) return -EINVAL;
  if (copy_in(&a->family, from, a->size)) return -EFAULT;
  if (a->family == AF_UNIX || a->family == AF_UNSPEC) return 0;
  a->size = any_address(a->family).size;
  return size < MIN(a->size, offsetof(struct sockaddr_in6, sin6_scope_id)) ? -EINVAL : 0;
}

i64 tell_address(const struct address *a, u64 to, u64 room_addr) {
  i32 room;
  if (copy_in(&room, room_addr, sizeof room)) return -EFAULT;
  if (room < 0) return -EINVAL;
  if (copy_out(room_addr, &a->size, sizeof a->size)) return -EFAULT;
  u32 size = MIN((u32)room, a->size);
  return size ? copy_out(to, &a->family, size) : 0;
}

struct address any_address(u32 family) {
  struct address a = {.size = sizeof a.family};
  a.family = family;
  if (family == AF_INET) a.size = sizeof a.four;
  if (family == AF_INET6) a.size = sizeof a.six;
  if (family == AF_NETLINK) a.size = sizeof a.link;
  return a;
}

static bool has_port(const struct address *a) { return a->family == AF_INET || a->family == AF_INET6; }

struct address reachable_address(const struct address *a) {
  struct address reachable = *a;
  if (a->family == AF_INET && !a->four.sin_addr.s_addr) reachable.four.sin_addr.s_addr = __builtin_bswap32(INADDR_LOOPBACK);
  if (a->family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&a->six.sin6_addr)) reachable.six.sin6_addr.s6_addr[15] = 1;
  return reachable;
}

// A Unix socket has none, and is left without its name.
struct address with_port(struct address a, u16 port) {
  if (!has_port(&a)) return any_address(a.family);
  a.four.sin_port = __builtin_bswap16(port);
  return a;
}

u16 port_of(const struct address *a) { return has_port(a) ? __builtin_bswap16(a->four.sin_port) : 0; }

// The room must be zeroed.
static char *write_path(char path[PATH_ROOM], const struct address *a) {
  copy(path, a->local.sun_path, a->size - PATH_OFFSET);
  if (!path[0]) path[0] = '@';
  return path;
}

static u32 kind_of(const struct socket *s) {
  if (s->domain == AF_UNIX) return SOCKET_UNIX;
  if (s->domain == AF_NETLINK) return SOCKET_NONE;
  return s->type == SOCK_STREAM ? SOCKET_TCP : SOCKET_UDP;
}

// The judge has the same rule for paths, in channel/socket.go.
bool is_channel(const struct socket *s, const struct address *a) {
  if (kind_of(s) != setup.channel.socket) return false;
  if (s->domain != AF_UNIX) return port_of(a) == setup.channel.port;
  const char *wanted = (const char *)setup.channel.path, *path = write_path((char[PATH_ROOM]){0}, a);
  return *wanted == '/' && *path == '/' ? same_text(wanted, path) : same_text(base_name(wanted), base_name(path));
}

void note_place_of(u32 notice, const struct socket *s, const struct address *a) {
  static const char *const prefixes[] = {[SOCKET_TCP] = "tcp:", [SOCKET_UDP] = "udp:", [SOCKET_UNIX] = "unix:"};
  if (!starting_up || !kind_of(s) || (has_port(a) && !port_of(a))) return;
  char text[sizeof "unix:" + PATH_ROOM] = {0};
  u64 size = text_length(prefixes[kind_of(s)]);
  copy(text, prefixes[kind_of(s)], size);
  if (has_port(a)) write_decimal(text + size, port_of(a));
  else write_path(text + size, a);
  note(notice, 0, text);
}

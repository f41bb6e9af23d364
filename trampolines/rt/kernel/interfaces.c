// Tells of the network's one interface: by netlink, and by the older requests of ioctl.
#include "network.h"

#include <net/if.h>
#include <sys/ioctl.h>

#include <linux/rtnetlink.h>

enum { LOOPBACK_INDEX = 1, LOOPBACK_MTU = 65536 };

static u8 family_in(const struct nlmsghdr *message) { return *(const u8 *)NLMSG_DATA(message); }

static void send_listing(struct network_socket *s, const struct answer *all, const struct nlmsghdr *request) {
  u32 answer[MAX_ANSWER / sizeof(u32)], size = 0;
  for (u32 at = 0; at < all->size;) {
    const struct nlmsghdr *message = (const void *)(all->bytes + at);
    at += message->nlmsg_len;
    if (family_in(request) && family_in(message) && family_in(request) != family_in(message)) continue;
    struct nlmsghdr *own = copy((u8 *)answer + size, message, message->nlmsg_len);
    own->nlmsg_seq = request->nlmsg_seq;
    own->nlmsg_pid = s->local.link.nl_pid;
    size += message->nlmsg_len;
  }
  if (size) queue_bytes(&s->socket, answer, size);
}

// Any other list is empty, and nothing can be changed.
i64 answer_netlink(struct network_socket *s, const struct transfer *t) {
  struct {
    struct nlmsghdr header;
    struct nlmsgerr body;
  } request = {0}, end = {0};
  if (gather(t, 0, &request, MIN(t->size, sizeof request)) < sizeof request.header) return -EINVAL;
  bool is_dump = (request.header.nlmsg_flags & NLM_F_DUMP) == NLM_F_DUMP;
  if (is_dump && request.header.nlmsg_type == RTM_GETLINK) send_listing(s, &setup.channel.links, &request.header);
  if (is_dump && request.header.nlmsg_type == RTM_GETADDR) send_listing(s, &setup.channel.addresses, &request.header);
  end.header = (struct nlmsghdr){sizeof end, NLMSG_DONE, NLM_F_MULTI, request.header.nlmsg_seq, s->local.link.nl_pid};
  if (!is_dump) {
    end.header.nlmsg_type = NLMSG_ERROR;
    end.header.nlmsg_flags = 0;
    end.body = (struct nlmsgerr){-EPERM, request.header};
  }
  queue_bytes(&s->socket, &end, sizeof end);
  return t->size;
}

bool is_interface_request(u32 request) {
  static const u16 known[] = {
      SIOCGIFCONF, SIOCGIFNAME, SIOCGIFINDEX, SIOCGIFFLAGS, SIOCGIFMTU, SIOCGIFADDR, SIOCGIFNETMASK, SIOCGIFHWADDR,
  };
  for (u64 i = 0; i < LENGTH(known); i++)
    if (known[i] == request) return true;
  return false;
}

static struct ifreq loopback_with(u32 address) {
  struct ifreq answer = {.ifr_name = "lo"};
  *(struct sockaddr_in *)&answer.ifr_addr = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {__builtin_bswap32(address)}};
  return answer;
}

static i64 list_interfaces(u64 addr) {
  struct ifconf list;
  struct ifreq one = loopback_with(INADDR_LOOPBACK);
  if (copy_in(&list, addr, sizeof list)) return -EFAULT;
  list.ifc_len = !list.ifc_buf || list.ifc_len >= (int)sizeof one ? sizeof one : 0;
  if (list.ifc_buf && list.ifc_len && copy_out((u64)list.ifc_buf, &one, sizeof one)) return -EFAULT;
  return copy_out(addr, &list, sizeof list);
}

i64 describe_interface(const struct call *c) {
  enum { HARDWARE_LOOPBACK = 772 };
  u32 request = c->arg[1];
  if (request == SIOCGIFCONF) return list_interfaces(c->arg[2]);
  struct ifreq asked, answer = {.ifr_name = "lo"};
  if (copy_in(&asked, c->arg[2], sizeof asked)) return -EFAULT;
  if (request == SIOCGIFNAME ? asked.ifr_ifindex != LOOPBACK_INDEX : !same(asked.ifr_name, "lo", sizeof "lo")) return -ENODEV;
  switch (request) {
  case SIOCGIFADDR: answer = loopback_with(INADDR_LOOPBACK); break;
  case SIOCGIFNETMASK: answer = loopback_with(IN_CLASSA_NET); break;
  case SIOCGIFFLAGS: answer.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING; break;
  case SIOCGIFMTU: answer.ifr_mtu = LOOPBACK_MTU; break;
  case SIOCGIFHWADDR: answer.ifr_hwaddr.sa_family = HARDWARE_LOOPBACK; break;
  default: answer.ifr_ifindex = LOOPBACK_INDEX;
  }
  return copy_out(c->arg[2], &answer, sizeof answer);
}

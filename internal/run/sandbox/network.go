package sandbox

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/run/sandbox/internal/spawn"
)

// allowLowPorts adds the calls by which a user other than root may listen on any port, unless /proc/sys is read-only.
func allowLowPorts(s *spawn.Script) spawn.Step {
	const setting = "/proc/sys/net/ipv4/ip_unprivileged_port_start"
	opened := s.Do("", unix.SYS_OPEN, s.Text(setting), unix.O_WRONLY|unix.O_CLOEXEC)
	s.MayFail(opened)
	s.MayFail(s.Then("", unix.SYS_WRITE, s.Text("0"), 1))
	return opened
}

// socket makes one in the namespace. A process with threads cannot enter that, so a child that shares our descriptors does.
func (n *namespace) socket(domain, kind, protocol int) (int, error) {
	s := &spawn.Script{}
	n.enterUser(s)
	n.enterNetwork(s)
	made := s.Do("socket", unix.SYS_SOCKET, uintptr(domain), uintptr(kind|unix.SOCK_CLOEXEC), uintptr(protocol))
	child, err := s.Run(unix.CLONE_FILES)
	if err != nil {
		return -1, err
	}
	child.Wait()
	return s.Result(made), nil
}

func (n *namespace) startLoopback() error {
	fd, err := n.socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, _ := unix.NewIfreq("lo") // the name is short enough
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// HasOwnNetwork reports whether the policy has asked for one.
func (b *Box) HasOwnNetwork() bool { return b.policy.OwnNetwork }

// Socket makes one in the box's own network.
func (b *Box) Socket(domain, kind, protocol int) (int, error) {
	if b.private == nil || b.private.network == 0 {
		return -1, errors.New("the program has no network of its own")
	}
	return b.private.socket(domain, kind, protocol)
}

// NetworkError says why a program can have no network of its own here, or is nil.
var NetworkError = sync.OnceValue(func() error {
	if err := NamespaceError(); err != nil {
		return err
	}
	n, err := newNamespace(Policy{OwnNetwork: true})
	n.close()
	return err
})

package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/sandbox/internal/spawn"
)

// Tmp is the folder that a program gets its own of.
const Tmp = "/tmp"

// namespace is a view of the files in which /tmp is the policy's Temporary, and perhaps a network. Its fields are descriptors.
type namespace struct {
	user    int // 0 for root, who needs none
	mounts  int
	root    int // entering a namespace would otherwise leave a chroot
	network int // 0 unless the policy wants one
}

// newNamespace returns nil if the policy wants none.
func newNamespace(policy Policy) (*namespace, error) {
	realTmp, err := filepath.EvalSymlinks(Tmp)
	hidesTmp := err == nil && policy.Temporary != "" && !policy.allowsWriting(realTmp)
	if !hidesTmp && len(policy.StandIns) == 0 && !policy.OwnNetwork {
		return nil, nil
	}
	s := &spawn.Script{}
	var opened []spawn.Step
	open := func(path string, flags uintptr) spawn.Step {
		opened = append(opened, s.Do("open "+path, unix.SYS_OPEN, s.Text(path), flags|unix.O_CLOEXEC))
		return opened[len(opened)-1]
	}
	flags := uintptr(unix.CLONE_NEWNS | unix.CLONE_FILES)
	if os.Geteuid() != 0 {
		flags |= unix.CLONE_NEWUSER
		for _, setting := range ownIdentity() {
			open(setting.path, unix.O_WRONLY)
			s.Then("write "+setting.path, unix.SYS_WRITE, s.Text(setting.text), uintptr(len(setting.text)))
		}
	}
	s.Do("mount", unix.SYS_MOUNT, 0, s.Text("/"), 0, unix.MS_REC|unix.MS_SLAVE) // nothing here may show outside
	m := mounter{s, realTmp}
	if hidesTmp {
		if err := m.replaceTmp(policy); err != nil {
			return nil, err
		}
	}
	for path, standIn := range policy.StandIns {
		m.bind(standIn, path)
	}
	user, mounts, root := open("/proc/self/ns/user", 0), open("/proc/self/ns/mnt", 0), open("/", unix.O_PATH)
	var network spawn.Step
	if policy.OwnNetwork {
		flags |= unix.CLONE_NEWNET
		network = open("/proc/self/ns/net", 0)
		opened = append(opened, allowLowPorts(s))
	}
	child, err := s.Run(flags)
	var n *namespace
	if err == nil {
		child.Wait()
		n = &namespace{mounts: s.Result(mounts), root: s.Result(root)}
		if flags&unix.CLONE_NEWUSER != 0 {
			n.user = s.Result(user)
		}
		if policy.OwnNetwork {
			n.network = s.Result(network)
			err = n.startLoopback()
		}
	}
	for _, step := range opened {
		if fd := s.Result(step); fd != 0 && !slices.Contains(n.descriptors(), fd) {
			_ = unix.Close(fd)
		}
	}
	return n, err
}

type setting struct{ path, text string }

// ownIdentity is what keeps a user the same in a new user namespace.
func ownIdentity() []setting {
	return []setting{
		{"/proc/self/setgroups", "deny"},
		{"/proc/self/uid_map", fmt.Sprintf("%d %[1]d 1", os.Geteuid())},
		{"/proc/self/gid_map", fmt.Sprintf("%d %[1]d 1", os.Getegid())},
	}
}

// enter adds the calls by which a child joins the namespace.
func (n *namespace) enter(s *spawn.Script) {
	if n == nil {
		return
	}
	n.enterUser(s)
	n.enterNetwork(s)
	s.Do("setns", unix.SYS_SETNS, uintptr(n.mounts), unix.CLONE_NEWNS, abi.OwnCall)
	s.Do("fchdir", unix.SYS_FCHDIR, uintptr(n.root))
	s.Do("chroot", unix.SYS_CHROOT, s.Text("."))
}

func (n *namespace) enterUser(s *spawn.Script) {
	if n.user != 0 {
		s.Do("setns", unix.SYS_SETNS, uintptr(n.user), unix.CLONE_NEWUSER, abi.OwnCall)
	}
}

func (n *namespace) enterNetwork(s *spawn.Script) {
	if n.network != 0 {
		s.Do("setns", unix.SYS_SETNS, uintptr(n.network), unix.CLONE_NEWNET, abi.OwnCall)
	}
}

func (n *namespace) descriptors() []int {
	if n == nil {
		return nil
	}
	return slices.DeleteFunc([]int{n.user, n.mounts, n.root, n.network}, func(fd int) bool { return fd == 0 })
}

func (n *namespace) close() {
	for _, fd := range n.descriptors() {
		_ = unix.Close(fd)
	}
}

// NamespaceError says why no namespace can be had here, or is nil.
var NamespaceError = sync.OnceValue(func() error {
	n, err := newNamespace(Policy{Temporary: Tmp}) // /tmp over itself, which makes no file
	n.close()
	return err
})

package sandbox

import (
	"errors"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
)

// Landlock does not guard a file's mode, owner, times or attributes, and a filter cannot see paths.
// So these calls succeed and do nothing, as do the one that would take a process out of reach,
// and the one that would fill all the room that the runtime has set aside.
var ignored = []uint32{
	unix.SYS_CHMOD, unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2,
	unix.SYS_CHOWN, unix.SYS_FCHOWN, unix.SYS_LCHOWN, unix.SYS_FCHOWNAT,
	unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT, unix.SYS_UTIMENSAT,
	unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_SETXATTRAT,
	unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR, unix.SYS_REMOVEXATTRAT,
	unix.SYS_SETSID, unix.SYS_MLOCKALL,
}

// These change the machine, which matters when the user is root, or would get around the filter.
var refused = []uint32{
	unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_MOVE_MOUNT, unix.SYS_MOUNT_SETATTR, unix.SYS_PIVOT_ROOT, unix.SYS_SETNS,
	unix.SYS_REBOOT, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_KEXEC_LOAD, unix.SYS_KEXEC_FILE_LOAD,
	unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE,
	unix.SYS_SETTIMEOFDAY, unix.SYS_CLOCK_SETTIME, unix.SYS_ADJTIMEX, unix.SYS_CLOCK_ADJTIME,
	unix.SYS_SETHOSTNAME, unix.SYS_SETDOMAINNAME, unix.SYS_BPF, unix.SYS_ACCT, unix.SYS_QUOTACTL, unix.SYS_IO_URING_SETUP,
}

// AlwaysRefuses reports whether a system call fails under every policy.
func AlwaysRefuses(number uint64) bool { return slices.Contains(refused, uint32(number)) }

func hasSeccomp() bool {
	return errors.Is(unix.Prctl(unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, 0, 0, 0), unix.EFAULT)
}

// restrictCalls filters this thread's system calls.
func restrictCalls(policy Policy) error {
	if !hasSeccomp() {
		return nil
	}
	return filterFor(policy, landlockVersion()).install()
}

func filterFor(policy Policy, landlock int) filter {
	const x32Bit = 0x40000000
	f := slices.Concat(
		load(archField), unless(unix.AUDIT_ARCH_X86_64, fail(unix.ENOSYS)),
		load(numberField), fromOn(x32Bit, fail(unix.ENOSYS)),
		when(unix.SYS_SETNS, onlyOurs(fail(unix.EPERM))),
		when(unix.SYS_PTRACE, onlyOurs(ignoreTraceMe())),
	)
	for _, number := range ignored {
		f = append(f, when(number, fail(0))...)
	}
	for _, number := range refused {
		f = append(f, when(number, fail(unix.EPERM))...)
	}
	if policy.OneGroup {
		f = append(f, when(unix.SYS_SETPGID, onlyOurs(fail(0)))...)
	}
	if !policy.Network && !slices.Contains(policy.Supervised, unix.SYS_SOCKET) {
		f = append(f, when(unix.SYS_SOCKET, fail(unix.EACCES))...)
	}
	if !policy.Network {
		f = append(f, when(unix.SYS_SOCKETPAIR, closedPairs(landlock))...)
	}
	if landlock < landlockTruncate {
		f = append(f, when(unix.SYS_TRUNCATE, fail(unix.EACCES))...)
	}
	return append(f, pass()...)
}

// onlyOurs passes a call whose third argument marks it as the launch's or the runtime's, and not the program's.
func onlyOurs(otherwise filter) filter {
	return slices.Concat(load(argumentField(2)), when(abi.OwnCall, pass()), otherwise)
}

// ignoreTraceMe answers the call by which a program looks for a debugger. If it were made, the program's parent would
// become one, and a fault would only stop it.
func ignoreTraceMe() filter {
	return slices.Concat(load(argumentField(0)), when(unix.PTRACE_TRACEME, fail(0)), pass())
}

// closedPairs passes only the socket pairs by which nothing can leave. One end of a datagram pair can send to any
// address, unless Landlock sees to that.
func closedPairs(landlock int) filter {
	const typeBits = 0xf // the rest are flags
	f := slices.Concat(load(argumentField(0)), unless(unix.AF_UNIX, fail(unix.EACCES)))
	if landlock >= landlockSockets {
		return append(f, pass()...)
	}
	return slices.Concat(f, load(argumentField(1)), mask(typeBits),
		when(unix.SOCK_STREAM, pass()), when(unix.SOCK_SEQPACKET, pass()), fail(unix.EACCES))
}

// filter is a piece of a BPF program.
type filter []unix.SockFilter

// Offsets in the kernel's seccomp_data.
const (
	numberField = 0
	archField   = 4
)

// argumentField is the offset of an argument's low half.
func argumentField(index uint32) uint32 { return 16 + 8*index }

func load(field uint32) filter {
	return filter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: field}}
}
func mask(bits uint32) filter {
	return filter{{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: bits}}
}
func pass() filter { return filter{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}} }

func fail(errno unix.Errno) filter {
	return filter{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}}
}

// when, unless and fromOn run body, which must return, if what was loaded is, is not, or is at least the value.
func when(value uint32, body filter) filter {
	return append(filter{{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jf: uint8(len(body))}}, body...)
}

func unless(value uint32, body filter) filter {
	return append(filter{{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: uint8(len(body))}}, body...)
}

func fromOn(value uint32, body filter) filter {
	return append(filter{{Code: unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K, K: value, Jf: uint8(len(body))}}, body...)
}

func (f filter) install() error {
	_, err := f.installWith(0)
	return err
}

func (f filter) installWith(flags uintptr) (int, error) {
	program := unix.SockFprog{Len: uint16(len(f)), Filter: &f[0]}
	// Without SPEC_ALLOW, older kernels slow a filtered process with a speculation barrier.
	result, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags|unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW,
		uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}

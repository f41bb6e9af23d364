package sandbox

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Landlock does not guard a file's mode, owner, times or attributes, and a filter cannot see paths.
// So these calls succeed and do nothing, as does the one that would take a process out of reach.
var ignored = []uint32{
	unix.SYS_CHMOD, unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_CHOWN, unix.SYS_FCHOWN, unix.SYS_LCHOWN,
	unix.SYS_FCHOWNAT, unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT, unix.SYS_UTIMENSAT, unix.SYS_SETXATTR,
	unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_SETXATTRAT, unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR,
	unix.SYS_FREMOVEXATTR, unix.SYS_REMOVEXATTRAT, unix.SYS_SETSID,
}

// These change the machine, which matters when the user is root, or would get around the filter.
var refused = []uint32{
	unix.SYS_IO_URING_SETUP, unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_MOVE_MOUNT, unix.SYS_MOUNT_SETATTR, unix.SYS_PIVOT_ROOT,
	unix.SYS_REBOOT, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE,
	unix.SYS_KEXEC_LOAD, unix.SYS_KEXEC_FILE_LOAD, unix.SYS_SETTIMEOFDAY, unix.SYS_CLOCK_SETTIME, unix.SYS_ADJTIMEX,
	unix.SYS_CLOCK_ADJTIME, unix.SYS_SETHOSTNAME, unix.SYS_SETDOMAINNAME, unix.SYS_BPF, unix.SYS_SETNS, unix.SYS_ACCT, unix.SYS_QUOTACTL,
}

func hasSeccomp() bool {
	return errors.Is(unix.Prctl(unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, 0, 0, 0), unix.EFAULT)
}

// Offsets in the kernel's seccomp_data.
const (
	numberOffset = 0
	archOffset   = 4
	x32Bit       = 0x40000000
)

// restrictCalls filters this thread's system calls.
func restrictCalls(policy Policy) error {
	if !hasSeccomp() {
		return nil
	}
	var filter []unix.SockFilter
	load := func(offset uint32) {
		filter = append(filter, unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset})
	}
	answerIf := func(test uint16, value uint32, holds bool, answer uint32) {
		jump := unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: 1}
		if !holds {
			jump.Jt, jump.Jf = 1, 0
		}
		filter = append(filter, jump, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: answer})
	}
	fail := func(errno unix.Errno) uint32 { return unix.SECCOMP_RET_ERRNO | uint32(errno) }
	load(archOffset)
	answerIf(unix.BPF_JEQ, unix.AUDIT_ARCH_X86_64, false, fail(unix.ENOSYS))
	load(numberOffset)
	answerIf(unix.BPF_JGE, x32Bit, true, fail(unix.ENOSYS))
	for _, number := range ignored {
		answerIf(unix.BPF_JEQ, number, true, fail(0))
	}
	for _, number := range refused {
		answerIf(unix.BPF_JEQ, number, true, fail(unix.EPERM))
	}
	if !policy.Network {
		answerIf(unix.BPF_JEQ, unix.SYS_SOCKET, true, fail(unix.EACCES))
	}
	if landlockVersion() < 3 {
		answerIf(unix.BPF_JEQ, unix.SYS_TRUNCATE, true, fail(unix.EACCES))
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// Without SPEC_ALLOW, older kernels slow a filtered process with a speculation barrier.
	if _, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

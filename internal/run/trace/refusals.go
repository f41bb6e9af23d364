package trace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// pathCall says which arguments of a system call name a file that it may change. The flags of an open follow its path.
type pathCall struct {
	folder, path int
	opens        bool
}

const workingFolder = -1

var pathCalls = map[uint64]pathCall{
	unix.SYS_OPEN: {workingFolder, 0, true}, unix.SYS_OPENAT: {0, 1, true},
	unix.SYS_CREAT: {workingFolder, 0, false}, unix.SYS_TRUNCATE: {workingFolder, 0, false},
	unix.SYS_MKDIR: {workingFolder, 0, false}, unix.SYS_MKDIRAT: {0, 1, false},
	unix.SYS_MKNOD: {workingFolder, 0, false}, unix.SYS_MKNODAT: {0, 1, false},
	unix.SYS_UNLINK: {workingFolder, 0, false}, unix.SYS_UNLINKAT: {0, 1, false},
	unix.SYS_RMDIR:  {workingFolder, 0, false},
	unix.SYS_RENAME: {workingFolder, 1, false}, unix.SYS_RENAMEAT: {2, 3, false}, unix.SYS_RENAMEAT2: {2, 3, false},
	unix.SYS_LINK: {workingFolder, 1, false}, unix.SYS_LINKAT: {2, 3, false},
	unix.SYS_SYMLINK: {workingFolder, 1, false}, unix.SYS_SYMLINKAT: {1, 2, false},
}

// refusal says what a failed call was refused, if it would have worked outside the sandbox, and else gives "".
func refusal(c call, policy sandbox.Policy) string {
	errno := c.errno()
	if known, ok := pathCalls[c.number]; ok {
		return fileRefusal(c, known)
	}
	switch c.number {
	case unix.SYS_SOCKET, unix.SYS_SOCKETPAIR, unix.SYS_CONNECT, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG:
		if !policy.Network && (errno == unix.EACCES || errno == unix.EPERM) {
			return "a socket"
		}
	case unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL:
		if errno == unix.EPERM {
			return "a signal to another process"
		}
	case unix.SYS_IOCTL:
		if errno == unix.EACCES {
			return "a request to a device"
		}
	}
	switch {
	case errno == unix.EFBIG:
		return "a file larger than " + humanize.IBytes(sandbox.MaxFileSize)
	case errno == unix.EPERM && sandbox.AlwaysRefuses(c.number):
		return fmt.Sprintf("system call %d", c.number)
	}
	return ""
}

func fileRefusal(c call, known pathCall) string {
	const changing = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC
	changes := !known.opens || c.args[known.path+1]&changing != 0
	switch c.errno() {
	case unix.EACCES, unix.EROFS:
		if path := c.fullPath(known); changes && userMayChange(path) {
			return "a change to " + path
		}
	case unix.ENOENT:
		if path := c.fullPath(known); strings.HasPrefix(path, sandbox.Tmp+"/") && c.isHidden(path) {
			return "the sight of " + path
		}
	}
	return ""
}

func (c call) fullPath(known pathCall) string {
	path := c.path(c.args[known.path])
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	link := "cwd"
	if known.folder != workingFolder && int32(c.args[known.folder]) != unix.AT_FDCWD {
		link = fmt.Sprintf("fd/%d", int32(c.args[known.folder]))
	}
	folder, _ := os.Readlink(fmt.Sprintf("/proc/%d/%s", c.thread, link))
	return filepath.Join(folder, path)
}

// userMayChange asks with access, which Landlock leaves alone.
func userMayChange(path string) bool {
	err := unix.Access(path, unix.W_OK)
	if errors.Is(err, fs.ErrNotExist) {
		err = unix.Access(filepath.Dir(path), unix.W_OK)
	}
	return err == nil
}

// isHidden reports whether a path that the program missed is in the real /tmp, or its folder is.
func (c call) isHidden(path string) bool {
	for _, real := range []string{path, filepath.Dir(path)} {
		_, outside := os.Lstat(real)
		_, inside := os.Lstat(fmt.Sprintf("/proc/%d/root%s", c.thread, real))
		if outside == nil && errors.Is(inside, fs.ErrNotExist) {
			return true
		}
	}
	return false
}

package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/run/sandbox/internal/spawn"
)

// mounter writes the mounts of a namespace.
type mounter struct {
	*spawn.Script
	realTmp string
}

// replaceTmp puts the private folder over /tmp, and into it what the program needs of the real one.
func (m mounter) replaceTmp(policy Policy) error {
	m.Do("chdir", unix.SYS_CHDIR, m.Text(Tmp)) // relative paths go on meaning the real one
	m.bind(policy.Temporary, Tmp)
	m.setAttributes(Tmp, 0) // a kernel that lacks the call must fail with any policy
	writable := policy.Places()
	for _, name := range m.entries(slices.Concat(policy.Visible, writable)) {
		source, err := filepath.EvalSymlinks(filepath.Join(Tmp, name))
		if err != nil {
			continue // it is not there to be hidden
		}
		if err := makeMountPoint(filepath.Join(policy.Temporary, name), source); err != nil {
			return err
		}
		if rest, ok := m.below(source); ok {
			source = rest
		}
		m.bind(source, filepath.Join(Tmp, name))
		// Landlock cannot guard it: what is granted for /tmp holds for all that is mounted below.
		m.setAttributes(filepath.Join(Tmp, name), unix.MOUNT_ATTR_RDONLY)
	}
	for _, path := range writable {
		if rest, ok := m.below(resolved(path)); ok {
			m.bind(rest, filepath.Join(Tmp, rest))
		}
	}
	return nil
}

func (m mounter) bind(source, target string) {
	m.Do("mount "+target, unix.SYS_MOUNT, m.Text(source), m.Text(target), 0, unix.MS_BIND|unix.MS_REC)
}

func (m mounter) setAttributes(target string, attributes uint64) {
	attr := unix.MountAttr{Attr_set: attributes}
	m.Do("mount_setattr "+target, unix.SYS_MOUNT_SETATTR, 0, m.Text(target), unix.AT_RECURSIVE,
		spawn.Pointer(m.Script, attr), unsafe.Sizeof(attr))
}

// below returns the rest of a path that lies under /tmp.
func (m mounter) below(path string) (string, bool) {
	if rest, ok := strings.CutPrefix(filepath.Clean(path), Tmp+"/"); ok {
		return rest, true
	}
	return strings.CutPrefix(filepath.Clean(path), m.realTmp+"/")
}

// entries returns the names in /tmp under which the paths lie, or to which they link.
func (m mounter) entries(paths []string) []string {
	var names []string
	for _, path := range paths {
		for _, form := range []string{path, resolved(path)} {
			if rest, ok := m.below(form); ok {
				name, _, _ := strings.Cut(rest, "/")
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// resolved follows the links in a path, if it exists.
func resolved(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return path
}

// mountPointTime marks a mount point. The program could give a file of its own any mode, but it cannot set a time.
var mountPointTime = time.Unix(0, 0)

// makeMountPoint makes an empty file or folder, as source is one, that IsMountPoint knows.
func makeMountPoint(path, source string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if old, err := os.Lstat(path); err == nil && IsMountPoint(old) && old.IsDir() == info.IsDir() {
		return nil
	}
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	if info.IsDir() {
		err = os.Mkdir(path, 0)
	} else {
		err = os.WriteFile(path, nil, 0)
	}
	if err != nil {
		return err
	}
	return os.Chtimes(path, mountPointTime, mountPointTime)
}

// IsMountPoint reports whether an entry of a policy's Temporary is the sandbox's own. Removing it would hide a path.
func IsMountPoint(entry fs.FileInfo) bool {
	return entry.Mode().Perm() == 0 && entry.ModTime().Equal(mountPointTime)
}

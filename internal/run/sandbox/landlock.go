package sandbox

import (
	"fmt"
	"strings"

	// The library's upper level binds every thread of the process. This one binds only the caller's.
	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The versions of Landlock that brought what is used here.
const (
	landlockRenames  = 2
	landlockTruncate = 3
	landlockDevices  = 5
	landlockScopes   = 6
	landlockSockets  = 9
)

// landlockVersion is 0 where there is no Landlock. Tests put an older one in its place.
var landlockVersion = func() int {
	version, err := landlock.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return version
}

const (
	fileRights   = landlock.AccessFSWriteFile | landlock.AccessFSTruncate
	folderRights = landlock.AccessFSRemoveDir | landlock.AccessFSRemoveFile | landlock.AccessFSMakeDir |
		landlock.AccessFSMakeReg | landlock.AccessFSMakeSock | landlock.AccessFSMakeFifo |
		landlock.AccessFSMakeSym | landlock.AccessFSRefer
	deviceRights = landlock.AccessFSMakeChar | landlock.AccessFSMakeBlock | landlock.AccessFSIoctlDev
)

// guarded returns what a version of Landlock is asked to guard.
func guarded(version int, network bool) landlock.RulesetAttr {
	attr := landlock.RulesetAttr{HandledAccessFS: fileRights | folderRights | deviceRights}
	if version < landlockRenames {
		attr.HandledAccessFS &^= landlock.AccessFSRefer
	}
	if version < landlockTruncate {
		attr.HandledAccessFS &^= landlock.AccessFSTruncate
	}
	if version < landlockDevices {
		attr.HandledAccessFS &^= landlock.AccessFSIoctlDev
	}
	if version >= landlockScopes {
		attr.Scoped = landlock.ScopeSignal
	}
	if version >= landlockSockets && !network {
		attr.HandledAccessFS |= landlock.AccessFSResolveUnix
		attr.Scoped |= landlock.ScopeAbstractUnixSocket
	}
	return attr
}

// missingInLandlock says what a version of Landlock cannot do.
func missingInLandlock(version int) []string {
	if version == 0 {
		return []string{"this kernel has no Landlock, so the program can change any file that you can, and signal your " +
			"other processes; fuzz it in a container or as a spare user"}
	}
	var gaps []string
	for _, gap := range []struct {
		mendedIn int
		what     string
	}{
		{landlockRenames, "cannot move or link a file from one of its own folders to another"},
		{landlockTruncate, "can empty any file of yours by opening it with O_RDONLY and O_TRUNC"},
		{landlockDevices, "can send ioctl requests to devices that it may read"},
		{landlockScopes, "can signal your other processes"},
	} {
		if version < gap.mendedIn {
			gaps = append(gaps, gap.what)
		}
	}
	if gaps == nil {
		return nil
	}
	return []string{fmt.Sprintf("this kernel has version %d of Landlock, under which the program %s; Linux 6.12 mends that",
		version, strings.Join(gaps, ", and "))}
}

// restrictFiles lets this thread change only the policy's files, and signal only its own descendants.
func restrictFiles(policy Policy) error {
	version := landlockVersion()
	if version == 0 {
		return nil
	}
	attr := guarded(version, policy.Network)
	ruleset, err := landlock.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return fmt.Errorf("landlock: %w", err)
	}
	defer unix.Close(ruleset)
	for _, device := range []string{"/dev/null", "/dev/zero", "/dev/full"} {
		_ = allow(ruleset, device, attr.HandledAccessFS) // a system may lack one
	}
	for _, path := range policy.Places() {
		if err := allow(ruleset, path, attr.HandledAccessFS&^deviceRights); err != nil {
			return fmt.Errorf("cannot allow writing to %s: %w", path, err)
		}
	}
	if err := landlock.LandlockRestrictSelf(ruleset, 0); err != nil {
		return fmt.Errorf("landlock: %w", err)
	}
	return nil
}

func allow(ruleset int, path string, rights uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var info unix.Stat_t
	if err := unix.Fstat(fd, &info); err != nil {
		return err
	}
	if info.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= fileRights | landlock.AccessFSIoctlDev | landlock.AccessFSResolveUnix
	}
	return landlock.LandlockAddPathBeneathRule(ruleset, &landlock.PathBeneathAttr{AllowedAccess: rights, ParentFd: fd}, 0)
}

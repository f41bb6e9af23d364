package kernel

import (
	"strings"

	"golang.org/x/sys/unix"
)

// treeMoves make, move and remove names. They use few, so that they meet each other's.
var treeMoves = []move{
	{10, (*generator).makeName},
	{5, (*generator).makeSymlink},
	{4, (*generator).makeHardLink},
	{6, (*generator).rename},
	{5, (*generator).removeName},
	{8, (*generator).openInTree},
	{10, (*generator).lookInTree},
	{3, (*generator).listInTree},
	{2, (*generator).enterFolder},
	{2, (*generator).useMetadata},
	{2, (*generator).lookAtProc},
	{2, onDescriptor((*generator).statDescriptor)},
	{2, onDescriptor((*generator).read)},
	{2, (*generator).write},
	{1, (*generator).close},
}

var (
	noFollowAt = named("AT_SYMLINK_NOFOLLOW", unix.AT_SYMLINK_NOFOLLOW)
	mode       = number(ownMode)
)

// name returns a path that is usually in the program's own folders. Before the snapshot it avoids the input.
func (g *generator) name() operand {
	const tooLong = 256
	switch {
	case g.mistakenly():
		return text(pick(g, "", ".", "d/.", "d/..", "a/", "d/", "b//", "a/.", "/", "$WORLD/data", "$WORLD/new", "$WORLD/folder",
			"/dev/null", "/tmp", "missing/a", strings.Repeat("n", tooLong)))
	case g.oneIn(8) && !g.early:
		return text(pick(g, "input", "$INPUT"))
	case g.oneIn(10):
		return text(pick(g, "/tmp/a", "/tmp/d", "/tmp/d/a"))
	}
	return text(pick(g, "a", "a", "b", "b", "d", "d", "d/a", "d/d", "./b", "d/../a"))
}

// start returns where a relative path is looked up from.
func (g *generator) start() operand {
	if fd := g.descriptor(); g.kindOf(fd) == folder || g.mistakenly() {
		return fd
	}
	return workingFolder
}

func (g *generator) makeName() {
	const fifo, socket, regular, device = unix.S_IFIFO, unix.S_IFSOCK, unix.S_IFREG, unix.S_IFCHR
	kind := g.numberOf(fifo, fifo, socket, regular, 0, device, unix.S_IFDIR, unix.S_IFMT).plus(ownMode)
	g.add(pick(g,
		call("mkdir", unix.SYS_MKDIR, text(pick(g, "d", "d", "d/d", "/tmp/d")), mode),
		call("mkdirat", unix.SYS_MKDIRAT, g.start(), g.name(), g.numberOf(ownMode, 0o1777, 0o7700)),
		call("mknod", unix.SYS_MKNOD, g.name(), mode, number(0)),
		call("mknodat", unix.SYS_MKNODAT, g.start(), g.name(), kind, number(1))))
}

func (g *generator) makeSymlink() {
	target := text(pick(g, "a", "b", "d", "d/", "d/a", "../a", ".", "input", "", "$WORLD/data", "$WORLD/folder", "/dev/fd/3"))
	g.add(pick(g,
		call("symlink", unix.SYS_SYMLINK, target, g.name()),
		call("symlinkat", unix.SYS_SYMLINKAT, target, g.start(), g.name())))
}

func (g *generator) makeHardLink() {
	follow := named("AT_SYMLINK_FOLLOW", unix.AT_SYMLINK_FOLLOW)
	g.add(pick(g,
		call("link", unix.SYS_LINK, g.name(), g.name()),
		call("linkat", unix.SYS_LINKAT, g.start(), g.name(), g.start(), g.name(), pick(g, number(0), follow, follow, number(1))),
		call("linkat", unix.SYS_LINKAT, workingFolder, g.ownDescriptorPath(), workingFolder, g.name(), follow)))
}

func (g *generator) ownDescriptorPath() operand {
	return text(pick(g, "/proc/self/fd/3", "/proc/self/fd/4", "/dev/fd/3", "/dev/fd/5"))
}

func (g *generator) rename() {
	keep, exchange := named("RENAME_NOREPLACE", unix.RENAME_NOREPLACE), named("RENAME_EXCHANGE", unix.RENAME_EXCHANGE)
	flags := pick(g, number(0), keep, exchange, exchange, keep.or(exchange))
	g.add(pick(g,
		call("rename", unix.SYS_RENAME, g.name(), g.name()),
		call("renameat", unix.SYS_RENAMEAT, g.start(), g.name(), g.start(), g.name()),
		call("renameat2", unix.SYS_RENAMEAT2, g.start(), g.name(), g.start(), g.name(), flags)))
}

func (g *generator) removeName() {
	g.add(pick(g,
		call("unlink", unix.SYS_UNLINK, g.name()),
		call("rmdir", unix.SYS_RMDIR, g.name()),
		call("unlinkat", unix.SYS_UNLINKAT, g.start(), g.name(), pick(g, number(0), named("AT_REMOVEDIR", unix.AT_REMOVEDIR)))))
}

// openInTree never blocks, since the name may be a FIFO's.
func (g *generator) openInTree() {
	if g.oneIn(4) {
		g.open(text(pick(g, "d", "d", "d/d", "/tmp")), pick(g, readOnly, pathOnly).or(directory), folder)
		return
	}
	nameless := named("O_TMPFILE", unix.O_TMPFILE)
	flags := pick(g, readOnly, writeOnly, readWrite).or(nonBlocking).or(pick(g, create, create, create.or(exclusive),
		create.or(truncate), create.or(noFollow), truncate, noFollow, pathOnly.or(noFollow), nameless, closeOnExec))
	g.keep(call("openat", unix.SYS_OPENAT, g.start(), g.name(), flags, mode), ownFile)
}

func (g *generator) lookInTree() {
	const room = 200
	flags := pick(g, number(0), noFollowAt)
	g.add(pick(g,
		call("lstat", unix.SYS_LSTAT, g.name(), g.buffer(statSize)).writing(outStat, 1),
		call("fstatat", unix.SYS_NEWFSTATAT, g.start(), g.name(), g.buffer(statSize), flags).writing(outStat, 2),
		statx(g.start(), g.name(), flags, g.buffer(statxSize)),
		call("faccessat2", unix.SYS_FACCESSAT2, g.start(), g.name(), g.numberOf(0, unix.R_OK, unix.W_OK, unix.X_OK, 8), flags),
		call("readlinkat", unix.SYS_READLINKAT, g.start(), g.name(), g.buffer(room), g.numberOf(room, 1, 0)).writing(outBytes, 2),
		call("truncate", unix.SYS_TRUNCATE, g.name(), g.numberOf(0, 10)),
		call("statfs", unix.SYS_STATFS, g.name(), g.buffer(statfsSize)).writing(outChanging, 1)))
}

func (g *generator) listInTree() {
	fd := g.open(text(pick(g, ".", ".", "d", "/tmp")), readOnly.or(directory), folder)
	g.list(fd)
	if g.oneIn(2) {
		g.makeName()
		g.add(call("lseek", unix.SYS_LSEEK, fd, number(0), number(unix.SEEK_SET)))
		g.list(fd)
	}
}

func (g *generator) enterFolder() {
	const room = 400
	g.add(pick(g, call("chdir", unix.SYS_CHDIR, g.name()), call("fchdir", unix.SYS_FCHDIR, g.descriptor())))
	g.add(call("getcwd", unix.SYS_GETCWD, g.buffer(room), number(room)).writing(outBytes, 0))
}

// useMetadata looks at what it has tried to change, which the sandbox leaves as it was.
func (g *generator) useMetadata() {
	const room = 100
	name, attribute := g.name(), text("user.note")
	g.add(pick(g,
		call("chmod", unix.SYS_CHMOD, name, number(0o700)),
		call("fchown", unix.SYS_FCHOWN, g.descriptor(), number(1), number(1)),
		call("utimensat", unix.SYS_UTIMENSAT, workingFolder, name, number(0), number(0)),
		call("setxattr", unix.SYS_SETXATTR, name, attribute, address(areaData, 0, 1), number(1), number(0))))
	g.add(pick(g,
		call("stat", unix.SYS_STAT, name, g.buffer(statSize)).writing(outStat, 1),
		call("listxattr", unix.SYS_LISTXATTR, name, g.buffer(room), number(room)).writing(outBytes, 1),
		call("getxattr", unix.SYS_GETXATTR, name, attribute, g.buffer(room), number(room)).writing(outBytes, 2)))
}

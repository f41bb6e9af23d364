package kernel

import "golang.org/x/sys/unix"

var fileMoves = []move{
	{12, (*generator).openAny},
	{5, (*generator).close},
	{1, (*generator).closeRange},
	{6, onDescriptor((*generator).duplicate)},
	{7, onDescriptor((*generator).control)},
	{12, onDescriptor((*generator).read)},
	{6, (*generator).write},
	{5, onDescriptor((*generator).seek)},
	{4, onDescriptor((*generator).statDescriptor)},
	{4, (*generator).lookAtPath},
	{2, onDescriptor((*generator).ioctl)},
	{2, (*generator).poll},
	{2, onDescriptor((*generator).list)},
	{2, (*generator).changeFolder},
	{1, (*generator).limitFiles},
	{1, (*generator).useTemporaryFile},
	{2, (*generator).lock},
	{2, (*generator).lookAtProc},
	{3, wildly((*generator).useRareCall)},
}

// fileKind is what the generator believes a variable to hold.
type fileKind int

const (
	noFile fileKind = iota
	inputFile
	worldFile
	ownFile // in the scratch folder
	folder
	device
)

const (
	statSize   = 144
	statxSize  = 256
	statfsSize = 120
	// ownMode has the bit by which the interpreter knows the files that a program made.
	ownMode = 0o755
)

var (
	readOnly    = named("O_RDONLY", unix.O_RDONLY)
	writeOnly   = named("O_WRONLY", unix.O_WRONLY)
	readWrite   = named("O_RDWR", unix.O_RDWR)
	create      = named("O_CREAT", unix.O_CREAT)
	exclusive   = named("O_EXCL", unix.O_EXCL)
	truncate    = named("O_TRUNC", unix.O_TRUNC)
	appending   = named("O_APPEND", unix.O_APPEND)
	closeOnExec = named("O_CLOEXEC", unix.O_CLOEXEC)
	nonBlocking = named("O_NONBLOCK", unix.O_NONBLOCK)
	directory   = named("O_DIRECTORY", unix.O_DIRECTORY)
	noFollow    = named("O_NOFOLLOW", unix.O_NOFOLLOW)
	pathOnly    = named("O_PATH", unix.O_PATH)

	workingFolder = named("AT_FDCWD", unix.AT_FDCWD)
	emptyPath     = named("AT_EMPTY_PATH", unix.AT_EMPTY_PATH)
)

func onDescriptor(add func(*generator, operand)) func(*generator) {
	return func(g *generator) { add(g, g.descriptor()) }
}

// descriptor returns one that is likely to be open. Before the snapshot it avoids the input, to touch which ends that time.
func (g *generator) descriptor() operand {
	if g.mistakenly() {
		return g.anyNumber()
	}
	const tries = 6
	for range tries {
		if v := g.random.IntN(variables); g.files[v] != noFile {
			return variable(v)
		}
	}
	if g.early && g.stdin {
		return g.numberOf(1, 2)
	}
	return g.numberOf(0, 0, 1, 2)
}

// anyNumber returns a descriptor's number: low, near the sizes that tables tend to have, or near the limit.
func (g *generator) anyNumber() operand {
	switch {
	case g.oneIn(8):
		return pick(g, fileLimit.plus(-1), fileLimit, number(-1), number(1<<32+1))
	case g.oneIn(4):
		return g.numberOf(63, 64, 255, 256, 300, 1023, 1024, 1500)
	case g.early && !g.wild:
		return number(1 + g.random.Int64N(8))
	}
	return number(g.random.Int64N(9))
}

func (g *generator) kindOf(fd operand) fileKind {
	switch {
	case fd.kind == isVariable:
		return g.files[fd.index]
	case fd.value == 0 && g.stdin:
		return inputFile
	}
	return device
}

// keep adds a step that returns a descriptor, and returns the variable that holds it.
func (g *generator) keep(s step, kind fileKind) operand {
	v := g.random.IntN(variables)
	g.add(s.into(v))
	g.files[v] = kind
	return variable(v)
}

func (g *generator) open(path, flags operand, kind fileKind) operand {
	if g.oneIn(3) {
		return g.keep(call("open", unix.SYS_OPEN, path, flags, number(ownMode)), kind)
	}
	return g.keep(call("openat", unix.SYS_OPENAT, workingFolder, path, flags, number(ownMode)), kind)
}

func (g *generator) path() (operand, fileKind) {
	switch {
	case g.mistakenly():
		return pick(g, text(""), text("$WORLD/missing"), text("$WORLD/data/"), number(0), number(wordSize)), noFile
	case g.rarely():
		other := pick(g, "/dev/stdin", "/dev/stdout", "/dev/fd/0", "/dev/fd/3", "/proc/self/fd/0", "/proc/self/fd/4",
			"$WORLD/alias", "$INPUT", "/dev/../dev/null")
		return text(other), inputFile
	case !g.early && !g.stdin && g.oneIn(3):
		return text(pick(g, "$INPUT", "$INPUT", "$INPUT", "input", "./input", "$INPUT/")), inputFile
	case g.oneIn(4):
		return text(pick(g, "a", "a", "a", "b", "sub/a")), ownFile
	case g.oneIn(3):
		return text(pick(g, "/dev/null", "/dev/null", "/dev/zero", "/dev/full")), device
	case g.oneIn(4):
		return text(pick(g, "$WORLD", "$WORLD/folder", ".")), folder
	}
	return text(pick(g, "$WORLD/data", "$WORLD/data", "$WORLD/link", "$WORLD/empty", "$WORLD/folder/input")), worldFile
}

func (g *generator) openAny() {
	path, kind := g.path()
	flags := readOnly
	if kind == ownFile || kind == device || g.oneIn(8) {
		flags = pick(g, readOnly, writeOnly, readWrite, readWrite)
	}
	if kind == ownFile && !g.oneIn(5) {
		flags = flags.or(pick(g, create, create, create.or(exclusive), create.or(truncate), create.or(appending)))
	}
	if g.oneIn(3) {
		flags = flags.or(pick(g, closeOnExec, closeOnExec, nonBlocking, appending, noFollow, directory))
	}
	if g.rarely() {
		flags = flags.or(pick(g, pathOnly, truncate, create, exclusive, create.or(exclusive), named("O_SYNC", unix.O_SYNC)))
	}
	if g.oneIn(10) {
		g.keep(call("openat", unix.SYS_OPENAT, g.descriptor(), text(pick(g, "data", "input", ".")), readOnly), worldFile)
		return
	}
	g.open(path, flags, kind)
}

// useTemporaryFile makes a file with no name, as tmpfile does, and reads back what it wrote.
func (g *generator) useTemporaryFile() {
	fd := g.open(text("."), readWrite.or(named("O_TMPFILE", unix.O_TMPFILE)), ownFile)
	size := g.size()
	g.add(call("write", unix.SYS_WRITE, fd, address(areaData, 0, size), number(size)))
	pick(g, g.seek, g.mapFile, g.statDescriptor)(fd)
}

// mappable returns a descriptor to map, opening one if need be.
func (g *generator) mappable() operand {
	fd := g.descriptor()
	kind := g.kindOf(fd)
	switch {
	case kind == inputFile || kind == worldFile || kind == ownFile || g.mistakenly():
		return fd
	case g.early || g.oneIn(2):
		return g.open(text("$WORLD/data"), readOnly, worldFile)
	case g.stdin:
		return number(0)
	}
	return g.open(text("$INPUT"), readOnly, inputFile)
}

func (g *generator) close() {
	fd := g.descriptor()
	g.add(call("close", unix.SYS_CLOSE, fd))
	if fd.kind == isVariable && !g.oneIn(4) {
		g.files[fd.index] = noFile
	}
}

func (g *generator) closeRange() {
	flags := pick(g, number(0), number(0), named("CLOSE_RANGE_CLOEXEC", unix.CLOSE_RANGE_CLOEXEC))
	if g.rarely() {
		flags = pick(g, named("CLOSE_RANGE_UNSHARE", unix.CLOSE_RANGE_UNSHARE), number(1))
	}
	first := pick(g, number(3), number(4), g.anyNumber())
	g.add(call("close_range", unix.SYS_CLOSE_RANGE, first, pick(g, number(1<<32-1), g.anyNumber()), flags))
}

func (g *generator) duplicate(fd operand) {
	to := g.anyNumber()
	if g.oneIn(4) {
		to = g.descriptor()
	}
	command := pick(g, named("F_DUPFD", unix.F_DUPFD), named("F_DUPFD_CLOEXEC", unix.F_DUPFD_CLOEXEC))
	g.keep(pick(g,
		call("dup", unix.SYS_DUP, fd),
		call("dup2", unix.SYS_DUP2, fd, to),
		call("dup3", unix.SYS_DUP3, fd, to, pick(g, number(0), closeOnExec, closeOnExec, nonBlocking)),
		call("fcntl", unix.SYS_FCNTL, fd, command, to),
	), g.kindOf(fd))
}

func (g *generator) control(fd operand) {
	getFlags := []operand{fd, named("F_GETFL", unix.F_GETFL)}
	getClose := []operand{fd, named("F_GETFD", unix.F_GETFD)}
	args := pick(g, getFlags, getFlags, getClose, getClose,
		[]operand{fd, named("F_SETFD", unix.F_SETFD), g.numberOf(0, 1, 1, 2)},
		[]operand{fd, named("F_SETFL", unix.F_SETFL), pick(g, number(0), nonBlocking, appending, readWrite.or(nonBlocking))})
	if g.rarely() {
		args = []operand{fd, pick(g, named("F_GETOWN", unix.F_GETOWN), named("F_GETPIPE_SZ", unix.F_GETPIPE_SZ), number(999))}
	}
	g.add(call("fcntl", unix.SYS_FCNTL, args...))
}

func (g *generator) size() int64 {
	return pick[int64](g, 0, 1, 4, 16, 16, 100, 100, page, page+100, 3*page)
}

func (g *generator) offset() operand {
	if g.mistakenly() {
		return g.numberOf(-1, 1<<63-1)
	}
	return g.numberOf(0, 0, 1, 50, page-1, page, 2*page+10, 5*page)
}

// vectors returns a list of buffers and its length.
func (g *generator) vectors() (list, count operand) {
	const beyondMaximum = 1025
	var words []operand
	for range 1 + g.random.IntN(3) {
		size := g.size()
		words = append(words, g.pointer(size), number(size))
	}
	list, count = structure(words...), number(int64(len(words)/2))
	if g.mistakenly() {
		switch g.random.IntN(3) {
		case 0:
			count = g.numberOf(0, -1, beyondMaximum)
		case 1:
			list = g.numberOf(0, wordSize)
		default:
			words[len(words)-1] = number(-1)
		}
	}
	return list, count
}

// bytes returns a buffer and its length.
func (g *generator) bytes() (buffer, count operand) {
	size := g.size()
	if g.oneIn(50) {
		return g.buffer(size), number(-1)
	}
	return g.pointer(size), number(size)
}

func (g *generator) read(fd operand) {
	buffer, count := g.bytes()
	list, length := g.vectors()
	plain := call("read", unix.SYS_READ, fd, buffer, count).writing(outBytes, 1)
	if g.rarely() {
		g.add(call("preadv", unix.SYS_PREADV, fd, list, length, g.offset()).writing(outVectors, 1))
		return
	}
	g.add(pick(g, plain, plain,
		call("pread", unix.SYS_PREAD64, fd, buffer, count, g.offset()).writing(outBytes, 1),
		call("readv", unix.SYS_READV, fd, list, length).writing(outVectors, 1)))
}

func (g *generator) write() {
	fd := g.descriptor()
	if g.kindOf(fd) == inputFile && !g.wild && g.oneIn(2) {
		fd = number(1)
	}
	buffer, count := g.bytes()
	if buffer.kind == isAddress && g.oneIn(2) {
		buffer = address(areaData, 0, buffer.extent)
	}
	list, length := g.vectors()
	plain := call("write", unix.SYS_WRITE, fd, buffer, count)
	g.add(pick(g, plain, plain, plain,
		call("pwrite", unix.SYS_PWRITE64, fd, buffer, count, g.offset()),
		call("writev", unix.SYS_WRITEV, fd, list, length),
		call("writev", unix.SYS_WRITEV, fd, list, length),
		call("pwritev", unix.SYS_PWRITEV, fd, list, length, g.offset()),
		call("ftruncate", unix.SYS_FTRUNCATE, fd, g.numberOf(0, 10, page, 2*page+1, -1))))
}

func (g *generator) seek(fd operand) {
	whence := pick(g, named("SEEK_SET", unix.SEEK_SET), named("SEEK_CUR", unix.SEEK_CUR), named("SEEK_END", unix.SEEK_END))
	offset := g.numberOf(0, 0, 0, 1, -1, 50, -50, page, 5*page)
	if g.rarely() {
		whence = pick(g, whence, named("SEEK_DATA", unix.SEEK_DATA), named("SEEK_HOLE", unix.SEEK_HOLE), number(9))
		offset = pick(g, offset, offset, number(1<<63-1))
	}
	if g.kindOf(fd) == folder && !g.wild { // other offsets are the file system's own
		offset, whence = number(0), named("SEEK_SET", unix.SEEK_SET)
	}
	g.add(call("lseek", unix.SYS_LSEEK, fd, offset, whence))
}

func statx(folder, path, flags, to operand) step {
	wanted := named("STATX_BASIC_STATS", unix.STATX_BASIC_STATS)
	return call("statx", unix.SYS_STATX, folder, path, flags, wanted, to).writing(outStatx, 4)
}

func (g *generator) statDescriptor(fd operand) {
	flags := emptyPath
	if g.mistakenly() {
		flags = g.numberOf(0, 1)
	}
	g.add(pick(g,
		call("fstat", unix.SYS_FSTAT, fd, g.pointer(statSize)).writing(outStat, 1),
		call("fstatat", unix.SYS_NEWFSTATAT, fd, text(""), g.pointer(statSize), flags).writing(outStat, 2),
		statx(fd, text(""), flags, g.pointer(statxSize))))
}

func (g *generator) lookAtPath() {
	const room = 200
	path, _ := g.path()
	flags := pick(g, number(0), number(0), named("AT_SYMLINK_NOFOLLOW", unix.AT_SYMLINK_NOFOLLOW))
	g.add(pick(g,
		call("stat", unix.SYS_STAT, path, g.pointer(statSize)).writing(outStat, 1),
		call("lstat", unix.SYS_LSTAT, path, g.pointer(statSize)).writing(outStat, 1),
		call("fstatat", unix.SYS_NEWFSTATAT, workingFolder, path, g.pointer(statSize), flags).writing(outStat, 2),
		statx(workingFolder, path, flags, g.pointer(statxSize)),
		call("access", unix.SYS_ACCESS, path, g.numberOf(unix.F_OK, unix.R_OK, unix.X_OK)),
		call("faccessat", unix.SYS_FACCESSAT, g.descriptor(), pick(g, path, text("data")), number(unix.R_OK)),
		call("fstatat", unix.SYS_NEWFSTATAT, g.descriptor(), pick(g, path, text("input")), g.buffer(statSize), flags).writing(outStat, 2),
		call("readlink", unix.SYS_READLINK, path, g.pointer(room), number(room)).writing(outBytes, 1)))
}

func (g *generator) ioctl(fd operand) {
	const intSize, termiosSize = 4, 36
	const fionread, fionbio, fioclex = 0x541b, 0x5421, 0x5451
	if g.rarely() {
		request := pick(g, named("FIONBIO", fionbio), named("FIOCLEX", fioclex))
		g.add(call("ioctl", unix.SYS_IOCTL, fd, request, structure(number(1))))
		g.control(fd)
		return
	}
	g.add(pick(g,
		call("ioctl", unix.SYS_IOCTL, fd, named("FIONREAD", fionread), g.pointer(intSize)).writing(outStructure, 2),
		call("ioctl", unix.SYS_IOCTL, fd, named("TCGETS", unix.TCGETS), g.buffer(termiosSize)),
		call("ioctl", unix.SYS_IOCTL, fd, named("TIOCGWINSZ", unix.TIOCGWINSZ), g.buffer(wordSize))))
}

func (g *generator) poll() {
	const eventsShift, readNormal = 32, 0x40
	var polled []operand
	for range 1 + g.random.IntN(3) {
		fd := g.descriptor()
		if kind := g.kindOf(fd); kind != inputFile && kind != device && !g.wild {
			continue
		}
		events := pick[int64](g, unix.POLLIN, unix.POLLIN, unix.POLLOUT, unix.POLLIN|unix.POLLOUT|unix.POLLPRI, readNormal, 0)
		polled = append(polled, fd.plus(events<<eventsShift))
	}
	list := structure(polled...)
	if g.mistakenly() {
		list = number(wordSize)
	}
	g.add(call("poll", unix.SYS_POLL, list, number(int64(len(polled))), number(0)).writing(outStructure, 0))
}

// list gives room for all entries or for none, since their order is the file system's choice.
func (g *generator) list(fd operand) {
	if g.kindOf(fd) != folder && !g.mistakenly() {
		fd = g.open(text(pick(g, "$WORLD", "$WORLD/folder", ".")), readOnly.or(directory), folder)
	}
	room := pick[int64](g, page, page, page, 1)
	g.add(call("getdents", unix.SYS_GETDENTS64, fd, address(areaBuffer, 0, room), number(room)).writing(outEntries, 1))
}

func (g *generator) changeFolder() {
	const room = 300
	g.add(pick(g,
		call("mkdir", unix.SYS_MKDIR, text("sub"), number(ownMode)),
		call("creat", unix.SYS_CREAT, text(pick(g, "a", "b")), number(ownMode)),
		call("truncate", unix.SYS_TRUNCATE, text(pick(g, "a", "$WORLD/data")), g.numberOf(0, page+1)),
		call("rmdir", unix.SYS_RMDIR, text("sub")),
		call("unlink", unix.SYS_UNLINK, text(pick(g, "a", "b", "$WORLD/data"))),
		call("rename", unix.SYS_RENAME, text("a"), text(pick(g, "b", "sub/a"))),
		call("chdir", unix.SYS_CHDIR, text(pick(g, "sub", "$WORLD/folder"))),
		call("fchdir", unix.SYS_FCHDIR, g.descriptor()),
		call("getcwd", unix.SYS_GETCWD, g.pointer(room), g.numberOf(room, room, 1)).writing(outBytes, 0),
		call("umask", unix.SYS_UMASK, g.numberOf(0, 0o22, 0o77))))
}

// limitFiles lowers the limit so far that a few steps reach it, or asks what it is.
func (g *generator) limitFiles() {
	const limitSize = 2 * wordSize
	files := named("RLIMIT_NOFILE", unix.RLIMIT_NOFILE)
	if g.rarely() || g.early && g.oneIn(2) {
		g.add(call("prlimit", unix.SYS_PRLIMIT64, number(0), files, structure(g.numberOf(6, 8, 64, 1024), fileLimit), number(0)))
		return
	}
	g.add(call("prlimit", unix.SYS_PRLIMIT64, number(0), files, number(0), g.pointer(limitSize)).writing(outStructure, 3))
}

// lock opens a file twice, so that the locks can conflict. It never takes a device, which other processes share.
func (g *generator) lock() {
	path, flags, kind := text("$WORLD/data"), readOnly, worldFile
	if !g.early && g.oneIn(2) {
		path, flags, kind = text("a"), readWrite.or(create), ownFile
	}
	if !g.early && !g.stdin && g.oneIn(2) {
		path, flags, kind = text("$INPUT"), readOnly, inputFile
	}
	whole := g.oneIn(2)
	for range 1 + g.random.IntN(2) {
		fd := g.open(path, flags, kind)
		if whole {
			how := pick(g, named("LOCK_SH", unix.LOCK_SH), named("LOCK_EX", unix.LOCK_EX), named("LOCK_UN", unix.LOCK_UN))
			g.add(call("flock", unix.SYS_FLOCK, fd, how.or(named("LOCK_NB", unix.LOCK_NB))))
			continue
		}
		command := pick(g, named("F_SETLK", unix.F_SETLK), named("F_GETLK", unix.F_GETLK),
			named("F_OFD_SETLK", unix.F_OFD_SETLK), named("F_OFD_GETLK", unix.F_OFD_GETLK))
		how := pick(g, named("F_RDLCK", unix.F_RDLCK), named("F_WRLCK", unix.F_WRLCK))
		wholeFile := structure(how, number(0), number(0), number(0))
		g.add(call("fcntl", unix.SYS_FCNTL, fd, command, wholeFile).writing(outStructure, 2))
	}
}

func (g *generator) lookAtProc() {
	const room = 300
	if g.oneIn(2) {
		fd := g.open(text(pick(g, "/proc/self/fd", "/dev/fd")), readOnly.or(directory), folder)
		g.list(fd)
		g.add(call("close", unix.SYS_CLOSE, fd)) // its own link would give the process's id
		return
	}
	path := text(pick(g, "/proc/self/fd/0", "/proc/self/fd/1", "/proc/self/fd/3", "/proc/self/fd/4", "/dev/fd/5"))
	g.add(call("readlink", unix.SYS_READLINK, path, g.buffer(room), number(room)).writing(outBytes, 1))
}

func (g *generator) useRareCall() {
	fd := g.descriptor()
	g.add(pick(g,
		call("sendfile", unix.SYS_SENDFILE, g.descriptor(), fd, number(0), number(g.size())),
		call("fadvise", unix.SYS_FADVISE64, fd, number(0), number(0), g.numberOf(unix.FADV_SEQUENTIAL, 99)),
		call("fstatfs", unix.SYS_FSTATFS, fd, g.pointer(statfsSize)).writing(outChanging, 1),
		call("fsync", unix.SYS_FSYNC, fd),
		call("pipe2", unix.SYS_PIPE2, g.buffer(wordSize), nonBlocking).writing(outStructure, 0),
		call("unlink", unix.SYS_UNLINK, text("$INPUT")),
		call("rename", unix.SYS_RENAME, text("a"), text("$INPUT"))))
}

package kernel

import "golang.org/x/sys/unix"

var watcherMoves = []move{
	{6, onWatcher((*generator).watchPath)},
	{4, onWatcher((*generator).endWatch)},
	{3, onWatcher((*generator).readEvents)},
	{1, (*generator).openAny},
}

func onWatcher(add func(*generator, operand)) func(*generator) {
	return func(g *generator) {
		fd, known := g.ofKind(watcherFile)
		if !known && !g.mistakenly() {
			fd = g.keep(call("inotify_init1", unix.SYS_INOTIFY_INIT1, g.creationFlags()), watcherFile)
		}
		add(g, fd)
	}
}

func (g *generator) watchPath(fd operand) {
	const changes = unix.IN_ALL_EVENTS &^ (unix.IN_ACCESS | unix.IN_OPEN | unix.IN_CLOSE_NOWRITE)
	path := pick(g, text("."), text("$WORLD"), text("$WORLD/data"), text("missing"))
	if g.rarely() {
		path, _ = g.path()
	}
	mask := pick[int64](g, unix.IN_MODIFY, changes, changes) | pick[int64](g, 0, 0, unix.IN_ONLYDIR, unix.IN_DONT_FOLLOW, unix.IN_MASK_ADD)
	g.add(call("inotify_add_watch", unix.SYS_INOTIFY_ADD_WATCH, fd, path, number(mask)))
}

func (g *generator) endWatch(fd operand) {
	g.add(call("inotify_rm_watch", unix.SYS_INOTIFY_RM_WATCH, fd, g.numberOf(1, 1, 2, 3)))
}

func (g *generator) readEvents(fd operand) {
	size := pick[int64](g, 1, unix.SizeofInotifyEvent, 100)
	g.add(call("read", unix.SYS_READ, fd, g.pointer(size), number(size)).writing(outBytes, 1))
}

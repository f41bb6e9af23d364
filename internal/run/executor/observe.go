package executor

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/mappings"
)

// observe takes in what the runtime has seen of the program since the last batch, and how that batch's runs have ended.
func (e *Executor) observe(runs []abi.Run) {
	a, seen := &e.adviser, &e.control.Seen
	if e.reason == "" {
		a.countPassedOn(runs)
	}
	if seen.SampleCount-a.samplesRead >= sampleBatch {
		samples := unread(seen.Samples[:], seen.SampleCount, &a.samplesRead)
		if a.wantsSamples() {
			a.weigh(e.Program, e.mappings(), samples)
		}
	}
	if seen.NoticeCount == a.noticesRead {
		return
	}
	var dlopens []dlopen
	for _, n := range unread(seen.Notices[:], seen.NoticeCount, &a.noticesRead) {
		switch text := unix.ByteSliceToString(n.Text[:]); n.Kind {
		case abi.NoticeDlopen:
			dlopens = append(dlopens, dlopen{name: text, from: n.Addr})
		case abi.NoticeMissed:
			a.missed(e.Workspace, text)
		case abi.NoticeExec:
			a.executed(e.Program, text)
		case abi.NoticeReserved:
			if e.mayLiftLimit() {
				e.need(&e.Workspace.Needs.Room)
			}
		case abi.NoticeLeftRoot:
			e.signs.leftRoot = true
		case abi.NoticeSocket:
			e.signs.madeSocket = true
		case abi.NoticeListens:
			e.signs.listens = append(e.signs.listens, text)
		case abi.NoticeConnects:
			e.signs.connects = append(e.signs.connects, text)
		}
	}
	e.examinePlugins(dlopens)
}

// unread returns what is still in a ring of the items that were written after those that were read, and takes it as read.
func unread[T any](ring []T, written uint32, read *uint32) []T {
	size := uint32(len(ring))
	items := make([]T, 0, min(written-*read, size))
	for at := written - uint32(cap(items)); at != written; at++ {
		items = append(items, ring[at%size])
	}
	*read = written
	return items
}

// mappings returns the files in the snapshot process, or else in the server.
func (e *Executor) mappings() mappings.List {
	if e.server == nil {
		return nil
	}
	return mappings.Of(cmp.Or(int(e.control.SnapshotIDs[abi.SnapshotProcess]), e.server.pid))
}

// Advice returns what the user could change to get more of the campaign. The list only grows.
func (e *Executor) Advice() []string { return slices.Clip(e.adviser.advice) }

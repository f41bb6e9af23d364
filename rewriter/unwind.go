package rewriter

import (
	"sort"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/eh"
	"github.com/sieverw/sieverw/internal/binary/image"
)

// writeUnwindTables lets exceptions and backtraces pass through the copies.
func (j *job) writeUnwindTables() error {
	h := &j.meta.Header
	j.unwind.addr = pageUp(h.End)
	table := eh.NewTable(j.unwind.addr, j.Frames)
	for _, s := range j.stretches {
		if s.part.FDE == nil {
			continue
		}
		c := eh.Copy{
			Range: image.Range{Start: h.Copy + uint64(s.start), End: h.Copy + uint64(s.end)},
			Map:   func(addr uint64) uint64 { return h.Copy + uint64(j.stateFrom(s, uint32(addr-h.Original))) },
		}
		if !s.slow && s.part.LSDA != nil {
			c.LSDA, c.Pad = s.part.LSDA, j.padsOf(s.function)
		}
		table.Add(s.part.FDE, c)
	}
	j.unwind.data, j.unwindIndex = table.Finish()
	j.stretches = nil
	return nil
}

// stateFrom returns where, in a stretch, the instruction before an original offset has had its effect.
func (j *job) stateFrom(s stretch, original uint32) uint32 {
	anchors := j.meta.Anchors[s.first:s.last]
	i := sort.Search(len(anchors), func(i int) bool { return anchors[i].Original >= original })
	limit := s.end
	if i < len(anchors) {
		limit = anchors[i].Copy
	}
	anchored := i < len(anchors) && anchors[i].Original == original
	if i == 0 || s.slow || anchored || original >= uint32(s.part.End-j.meta.Header.Original) {
		return limit
	}
	return min(anchors[i-1].Copy+original-anchors[i-1].Original, limit)
}

func (j *job) padsOf(f cfg.FuncID) func(uint64) uint64 {
	heads := map[uint64]uint64{}
	for id := j.Funcs[f].Entry; id < j.Funcs[f].End; id++ {
		heads[uint64(j.Blocks[id].Addr)] = j.head(id)
	}
	return func(addr uint64) uint64 { return heads[addr] }
}

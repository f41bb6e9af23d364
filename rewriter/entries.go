package rewriter

import (
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/amd64/asm"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/stored"
)

const (
	leftShort = "its entry is too short for a jump, so calls through a pointer run the original"
	leftRead  = "the program reads its entry as data, so calls through a pointer run the original"
)

// patchEntries makes each original entry lead to its copy, where its bytes are proven free.
// An entry with room for only a short jump borrows five dead bytes from a neighbour.
func (j *job) patchEntries() error {
	spare := make([]image.Range, len(j.Funcs))
	for i := range spare {
		d := &j.Details[i]
		addr := uint64(j.Funcs[i].Addr)
		if d.Leave == "" && !d.Guessed && !d.ReadAsData && d.Room > asm.JumpSize {
			spare[i] = image.Range{Start: addr + asm.JumpSize, End: addr + d.Room}
		}
	}
	for f := range cfg.FuncID(len(j.Funcs)) {
		d, reason := &j.Details[f], ""
		switch {
		case d.Leave != "":
			j.meta.Left = append(j.meta.Left, stored.Left{Func: f, Reason: d.Leave})
		case d.ReadAsData:
			reason = leftRead
		case !j.patchEntry(f, spare):
			reason = leftShort
		}
		// If nothing points at the function, its callers are all in copies, and need no jump.
		if reason != "" && (j.Funcs[f].Taken || j.exported[f] || j.Funcs[f].Entry == j.Main) {
			j.meta.Left = append(j.meta.Left, stored.Left{Func: f, Reason: reason})
		}
	}
	return nil
}

func (j *job) patchEntry(f cfg.FuncID, spare []image.Range) bool {
	d := &j.Details[f]
	entry := uint64(j.Funcs[f].Addr)
	to := j.meta.Header.Copy + uint64(j.foreign[f])
	patch := func(addr uint64, code []byte) {
		offset, _ := j.Image.Offset(addr)
		switch {
		case !d.Guessed:
			j.overwrite(offset, code)
		case j.Funcs[f].Taken:
			// If the guess is wrong these bytes are data, so a run by hand must find them unchanged.
			j.meta.LateEntries = append(j.meta.LateEntries, stored.Bytes{At: addr, Data: code})
		}
	}
	if d.Room >= asm.JumpSize {
		patch(entry, asm.Jump(entry, to, false))
		return true
	}
	if d.Room < asm.ShortJumpSize {
		return false
	}
	const reach = 127     // of a short jump, from its end
	const neighbours = 64 // no more functions fit in that reach
	from := entry + asm.ShortJumpSize
	for other := max(int(f)-neighbours, 0); other < min(int(f)+neighbours, len(spare)); other++ {
		s := &spare[other]
		slot := s.Start
		if other < int(f) {
			slot = s.End - asm.JumpSize
		}
		if s.Size() < asm.JumpSize || max(slot, from)-min(slot, from) > reach {
			continue
		}
		if other < int(f) {
			s.End = slot
		} else {
			s.Start = slot + asm.JumpSize
		}
		patch(slot, asm.Jump(slot, to, false))
		patch(entry, asm.Jump(entry, slot, true))
		return true
	}
	return false
}

// overwrite changes bytes of the original file when it is written, and records how to undo that.
func (j *job) overwrite(offset uint64, data []byte) {
	j.changes = append(j.changes, stored.Bytes{At: offset, Data: data})
	j.meta.Undo = append(j.meta.Undo, stored.Bytes{At: offset, Data: slices.Clone(j.Image.File(offset, uint64(len(data))))})
}

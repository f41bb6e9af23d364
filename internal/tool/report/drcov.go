package report

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/base/text"
)

// Drcov lists the blocks that ran, at their places in the original files.
func (r *Report) Drcov() []byte {
	const entrySize = 8 // a block's offset in four bytes, then its size and its module in two each
	var modules, blocks []byte
	for _, m := range r.view.Modules {
		span, base := m.Image.Span(), uint64(m.Index)<<32
		modules = fmt.Appendf(modules, "%2d, %#016x, %#016x, %#016x, 0x00000000, 0x00000000, %s\n",
			m.Index, base+span.Start, base+span.End, 0, text.Safe(m.Path))
		for id, b := range m.Blocks {
			if b.Size > 0 && r.covered(r.view.Graph.Node(m.Index, cfg.BlockID(id))) {
				blocks = binary.LittleEndian.AppendUint32(blocks, uint32(uint64(b.Addr)-span.Start))
				blocks = binary.LittleEndian.AppendUint16(blocks, uint16(min(b.Size, math.MaxUint16)))
				blocks = binary.LittleEndian.AppendUint16(blocks, uint16(m.Index))
			}
		}
	}
	return fmt.Appendf(nil, "DRCOV VERSION: 2\nDRCOV FLAVOR: sieverw\nModule Table: version 2, count %d\n"+
		"Columns: id, base, end, entry, checksum, timestamp, path\n%sBB Table: %d bbs\n%s",
		len(r.view.Modules), modules, len(blocks)/entrySize, blocks)
}

package executor

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"github.com/sieverw/sieverw/internal/abi"
)

// Heap returns the start of the program's heap as it is at the snapshot, or nothing if that cannot be read.
func (e *Executor) Heap(limit int) []byte {
	id := int(atomic.LoadUint32(&e.control.SnapshotIDs[abi.SnapshotProcess]))
	if !e.isSnapshotProcess(id) {
		return nil
	}
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", id))
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", id))
	if err != nil {
		return nil
	}
	defer memory.Close()
	var heap []byte
	for line := range strings.Lines(string(maps)) {
		var start, end int64
		_, _ = fmt.Sscanf(line, "%x-%x", &start, &end)
		isChecked := start >= abi.HeapAddr && end <= abi.HeapAddr+abi.HeapSize
		if strings.Contains(line, " r") && (isChecked || strings.HasSuffix(line, " [heap]\n")) {
			part := make([]byte, min(end-start, int64(limit-len(heap))))
			size, _ := memory.ReadAt(part, start)
			heap = append(heap, part[:size]...)
		}
	}
	return heap
}

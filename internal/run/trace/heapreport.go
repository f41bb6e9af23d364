package trace

import (
	"cmp"
	"regexp"
	"strconv"
)

// HeapError is what the checking allocator reported.
type HeapError struct {
	Access    string  `json:"access"` // such as "read of 1 byte, 0 bytes after a block of 13"
	Allocated []Frame `json:"allocated"`
	Freed     []Frame `json:"freed"`
}

var (
	heapTitle = regexp.MustCompile(`(?m)^sieverw: ([a-z-]+): (.*)$`)
	heapFrame = regexp.MustCompile(`(?m)^  (allocated|freed) at (.*)\+0x([0-9a-f]+)$`)
)

// readHeapReport adds to a crash what the checking allocator said of it, if anything.
func (j *Judge) readHeapReport(c *Crash, stderr string) {
	titles := heapTitle.FindAllStringSubmatch(stderr, -1)
	if titles == nil {
		return
	}
	title := titles[len(titles)-1]
	c.Kind = title[1]
	c.Heap = &HeapError{Access: title[2], Allocated: []Frame{}, Freed: []Frame{}}
	for _, match := range heapFrame.FindAllStringSubmatch(stderr, -1) {
		addr, _ := strconv.ParseUint(match[3], 16, 64)
		frame := j.Describe(cmp.Or(match[2], j.program.Modules[0].File), addr, 1)
		if match[1] == "freed" {
			c.Heap.Freed = append(c.Heap.Freed, frame)
		} else {
			c.Heap.Allocated = append(c.Heap.Allocated, frame)
		}
	}
}

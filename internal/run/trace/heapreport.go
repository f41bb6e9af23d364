package trace

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/sieverw/sieverw/trampolines"
)

// HeapError is what the checking allocator reported.
type HeapError struct {
	Access    string  `json:"access"` // such as "read of 1 byte, 0 bytes after a block of 13"
	Allocated []Frame `json:"allocated"`
	Freed     []Frame `json:"freed"`
}

// maxHeapFrames is the most that the allocator prints: two stacks of 64.
const maxHeapFrames = 2 * 64

// Every release's allocator prints these lines. A rewritten file keeps the one that it was given.
var (
	heapTitle = regexp.MustCompile(`(?m)^sieverw: ([a-z-]+): (.*)$`)
	heapFrame = regexp.MustCompile(`(?m)^  (allocated|freed) at (.*)\+0x([0-9a-f]{1,16})$`)
)

// heapReport is the allocator's report as it was printed.
type heapReport struct {
	kind, access     string
	allocated, freed []returnAddress
}

type returnAddress struct {
	file string // empty for the program
	addr uint64
}

// parseHeapReport reads the last report in a program's standard error. An earlier one may be a child's.
func parseHeapReport(stderr string) (heapReport, bool) {
	titles := heapTitle.FindAllStringIndex(stderr, -1)
	if titles == nil {
		return heapReport{}, false
	}
	last := stderr[titles[len(titles)-1][0]:]
	title := heapTitle.FindStringSubmatch(last)
	report := heapReport{kind: title[1], access: title[2]}
	for _, match := range heapFrame.FindAllStringSubmatch(last, maxHeapFrames) {
		verb, file := match[1], match[2]
		addr, _ := strconv.ParseUint(match[3], 16, 64) // the pattern allows only what fits
		switch {
		case filepath.Base(file) == trampolines.HeapLibraryName: // a wrapper, which the original does not have
		case verb == "freed":
			report.freed = append(report.freed, returnAddress{file, addr})
		default:
			report.allocated = append(report.allocated, returnAddress{file, addr})
		}
	}
	return report, true
}

// readHeapReport adds to a crash what the checking allocator said of it, if anything.
func (j *Judge) readHeapReport(c *Crash, stderr string) {
	report, ok := parseHeapReport(stderr)
	if !ok {
		return
	}
	c.Kind = report.kind
	c.Heap = &HeapError{Access: report.access, Allocated: j.describeAll(report.allocated), Freed: j.describeAll(report.freed)}
}

func (j *Judge) describeAll(stack []returnAddress) []Frame {
	frames := []Frame{}
	for _, r := range stack {
		frames = append(frames, j.Describe(cmp.Or(r.file, j.program.Modules[0].File), r.addr, 1))
	}
	return frames
}

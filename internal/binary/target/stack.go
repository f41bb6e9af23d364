package target

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	numberedFrame = regexp.MustCompile(`(?:^|\s)#(\d+)\s+(?:0x([0-9a-fA-F]+)\s+)?(?:in\s+)?(.*)$`) // ASan and gdb
	valgrindFrame = regexp.MustCompile(`\b(at|by) 0x([0-9A-Fa-f]+): (.*)$`)
	frameBuildID  = regexp.MustCompile(`\s*\(BuildId: ([0-9a-fA-F]+)\)`)
	frameOffset   = regexp.MustCompile(`\(([^()]+)\+0x([0-9a-fA-F]+)\)`)
	frameObject   = regexp.MustCompile(`(?:\(in |\bfrom )([^\s()]+)`)
	frameSource   = regexp.MustCompile(`([^\s()]+\.[A-Za-z][\w+]*:\d+)(?::\d+)?\)?\s*$`)
	frameFunction = regexp.MustCompile(`^((?:\(anonymous namespace\)|[^(\s]|, )+)`)
)

const (
	// maxFrames is how much of a stack is read. Only runaway recursion is deeper.
	maxFrames = 256
	// maxFrameLine is the longest line that is taken for a frame. C++ templates give some of a few thousand bytes.
	maxFrameLine = 64 << 10
)

// frame is one line of a stack trace. Any part may be missing.
type frame struct {
	innermost bool
	// stopped is set where the program stood at pc.
	// Any other frame is a call, and its pc is the return address or the byte before.
	stopped                           bool
	pc, offset                        uint64
	module, buildID, function, source string
}

func parseFrame(line string) (f frame, ok bool) {
	if len(line) > maxFrameLine || !strings.Contains(line, "#") && !strings.Contains(line, " 0x") {
		return f, false
	}
	match := valgrindFrame.FindStringSubmatch(line)
	if match == nil {
		match = numberedFrame.FindStringSubmatch(line)
	}
	if match == nil {
		return f, false
	}
	f.innermost = match[1] == "at" || match[1] == "0"
	f.pc, _ = strconv.ParseUint(match[2], 16, 64)
	rest := match[3]
	if found := frameBuildID.FindStringSubmatch(rest); found != nil {
		f.buildID = strings.ToLower(found[1])
		rest = strings.Replace(rest, found[0], "", 1)
	}
	if found := frameOffset.FindStringSubmatch(rest); found != nil {
		f.module = found[1]
		f.offset, _ = strconv.ParseUint(found[2], 16, 64)
	} else if found := frameObject.FindStringSubmatch(rest); found != nil {
		f.module = found[1]
	} else if found := frameSource.FindStringSubmatch(rest); found != nil {
		f.source = found[1]
	}
	if found := frameFunction.FindString(rest); !strings.HasPrefix(found, "??") {
		f.function = found
	}
	return f, true
}

// parseReport returns the first stack in the output of ASan, gdb or valgrind.
// The later ones are of other threads, or say where memory was allocated or freed.
func parseReport(report string) []frame {
	var stack []frame
	isOther := false // the frames that are being read belong to another stack
	for line := range strings.Lines(report) {
		if len(stack) == 0 && strings.Contains(line, "<empty stack>") {
			return nil
		}
		f, ok := parseFrame(strings.TrimSpace(line))
		switch {
		case !ok:
		case len(stack) == maxFrames, f.innermost && len(stack) > 1:
			return markStops(stack)
		case f.innermost && len(stack) == 1 && stack[0].innermost:
			isOther = f != stack[0] // gdb shows the innermost frame by itself when it opens a core file, and again in the trace
		case f.innermost:
			stack = []frame{f}
		case len(stack) == 0 && f.pc == 0: // only something with a number, such as a ticket
		case !isOther:
			stack = append(stack, f)
		}
	}
	return markStops(stack)
}

func markStops(stack []frame) []frame {
	for i, f := range stack {
		stack[i].stopped = f.innermost
		if i > 0 {
			inner := stack[i-1]
			holdsInlined := inner.stopped && (f.pc == inner.pc || f.pc == 0)
			stack[i].stopped = holdsInlined && inner.pc != 0 || inner.function == "<signal"
		}
	}
	return stack
}

// functionNames lists the functions that a stack names.
func functionNames(stack []frame) (names []string) {
	for _, f := range stack {
		if f.function != "" {
			names = append(names, f.function)
		}
	}
	return slices.Compact(names)
}

package target

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/program"
)

var (
	colourCode = regexp.MustCompile(`(\x1b|\^\[|\\033|\\x1b)\[[0-9;]*[A-Za-z]`)
	// logPrefix is what logs and mail put before a line: times, tags in brackets, quote marks.
	logPrefix  = regexp.MustCompile(`^(\s*(\d{4}-\d\d-\d\d[T ][\d:.,]+(Z|[+-][\d:]+)?|\d\d:\d\d:\d\d[\d.,]*|\[[^\]]*\]:?|>|[\w.-]+\s+\|)\s+)+`)
	conversion = regexp.MustCompile(`%[-+ #0-9.*hlLqjzt]*[a-zA-Z%]`)

	numberedFrame = regexp.MustCompile(`(?:^|\s)#(\d+)\s+(?:0x([0-9a-fA-F]+)\s+)?(?:in\s+)?(.*)$`) // ASan and gdb
	valgrindFrame = regexp.MustCompile(`\b(at|by) 0x([0-9A-Fa-f]+): (.*)$`)
	frameOffset   = regexp.MustCompile(`\(([^()]+)\+0x([0-9a-fA-F]+)\)`)
	frameObject   = regexp.MustCompile(`(?:\(in |\bfrom )([^\s()]+)`)
	frameSource   = regexp.MustCompile(`([^\s()]+\.[A-Za-z][\w+]*:\d+)(?::\d+)?\)?\s*$`)
	frameFunction = regexp.MustCompile(`^((?:\(anonymous namespace\)|[^(\s]|, )+)`)
)

// frame is one line of a stack trace. Any part may be missing.
type frame struct {
	innermost                bool
	pc, offset               uint64
	module, function, source string
}

// parseReport returns the first stack in the output of ASan, gdb or valgrind.
func parseReport(report string) []frame {
	var frames []frame
	for line := range strings.Lines(report) {
		line = strings.TrimSpace(line)
		match := valgrindFrame.FindStringSubmatch(line)
		if match == nil {
			match = numberedFrame.FindStringSubmatch(line)
		}
		if match == nil {
			continue
		}
		f := frame{innermost: match[1] == "at" || match[1] == "0"}
		if f.innermost && len(frames) > 1 {
			break
		} else if f.innermost {
			frames = nil // gdb shows the innermost frame once before the trace
		} else if len(frames) == 0 && match[2] == "" {
			continue // only something with a number, such as a ticket
		}
		rest := match[3]
		f.pc, _ = strconv.ParseUint(match[2], 16, 64)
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
		frames = append(frames, f)
	}
	return frames
}

// reportedIn aims at the innermost frame of a crash report that lies in rewritten code.
func (r resolver) reportedIn(path string) ([]Target, error) {
	report, err := readText(path)
	if err != nil {
		return nil, err
	}
	frames := parseReport(report)
	if len(frames) == 0 {
		return nil, fmt.Errorf("target trace:%s holds no stack trace; paste the report of ASan, gdb's bt or valgrind into it", path)
	}
	// A sanitizer's build is another build, whose addresses say nothing about this one.
	otherBuild := strings.Contains(report, "Sanitizer")
	var names []string
	for _, f := range frames {
		if name, places := r.locateFrame(f, otherBuild); len(places) > 0 {
			return []Target{{"trace:" + name, places}}, nil
		} else if f.function != "" {
			names = append(names, f.function)
		}
	}
	return nil, fmt.Errorf("target trace:%s has no frame that can be found in %s (it names: %s); give debug data with --debug-file, or add the library with --lib",
		path, r.Modules[0].Name, some(names))
}

// Where valgrind loads a position-independent program.
const valgrindBase = 0x108000

func (r resolver) locateFrame(f frame, otherBuild bool) (string, []Place) {
	m := r.Modules[0]
	if f.module != "" {
		if m = r.module(f.module); m == nil && strings.Contains(f.module, ".so") {
			return "", nil
		} else if m != nil {
			r.scope = []*program.Module{m}
		} else {
			m = r.Modules[0] // the program under another name
		}
	}
	if f.source != "" {
		if places, err := r.sourceLine(f.source); err == nil {
			return f.source, places
		}
	}
	var byName []Place
	if f.function != "" {
		byName, _ = r.symbol(f.function) // an ambiguous name is no help, and the address may be
	}
	addrs := []uint64{f.offset}
	if f.offset == 0 && m.Index == 0 && m.Image.Fixed() {
		addrs = []uint64{f.pc}
	} else if f.offset == 0 && m.Index == 0 {
		addrs = []uint64{f.pc - gdbBase, f.pc - valgrindBase}
	}
	for _, addr := range addrs {
		if !f.innermost && f.offset == 0 {
			addr-- // a return address
		}
		place, ok := r.placeAt(m, cfg.Addr(addr))
		agrees := len(byName) == 0 && (!otherBuild || f.function == "") || len(byName) > 0 && !otherBuild && r.Graph.Entry(place.Node) == byName[0].Node
		if place.IsFunction = false; ok && agrees {
			return m.Qualify(place.Addr.String()), []Place{place}
		}
	}
	return f.function, byName
}

package target

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// maxReport is the limit of a crash report, which may be pasted with the whole log of a job.
const maxReport = 16 << 20

// report is a stack, and what the program's code bears out of it.
type report struct {
	resolver
	stack  []frame
	placed map[int]Place // by index in the stack
}

// reportedIn aims at the innermost frame of a crash report that lies in rewritten code.
func (r resolver) reportedIn(path string) ([]Target, error) {
	content, err := readText(path, maxReport, "keep only the crash's own lines")
	if err != nil {
		return nil, err
	}
	stack := parseReport(content)
	if len(stack) == 0 {
		return nil, fmt.Errorf("target trace:%s holds no stack trace; paste the report of ASan, gdb's bt or valgrind into it", path)
	}
	bySanitizer := strings.Contains(content, "Sanitizer")
	crash := r.newReport(stack, bySanitizer)
	name, places, err := crash.innermost()
	if err != nil {
		return nil, fmt.Errorf("target trace:%s %w", path, err)
	}
	var events []report
	for _, earlier := range parseHistory(content) {
		events = append(events, r.newReport(earlier, bySanitizer))
	}
	return []Target{{Name: "trace:" + name, Places: places, Way: wayThrough(append(events, crash), places)}}, nil
}

func (r resolver) newReport(stack []frame, bySanitizer bool) report {
	rep := report{r, stack, map[int]Place{}}
	for _, m := range r.Modules {
		f := fitter{Module: m, stack: stack, bySanitizer: bySanitizer}
		for i, fr := range stack {
			if (fr.pc != 0 || fr.offset != 0) && r.moduleOf(fr) == m {
				f.candidates = append(f.candidates, i)
			}
		}
		for i, s := range f.place() {
			place, _ := r.placeAt(m, s.addr)
			place.IsFunction = false
			rep.placed[i] = place
		}
	}
	return rep
}

// moduleOf returns the module that a frame names, or nil for a library that was not rewritten.
// Any other name, or none, may be the program's.
func (r resolver) moduleOf(f frame) *program.Module {
	if f.module == "" {
		return r.Modules[0]
	}
	m := r.module(f.module)
	if m == nil && !strings.Contains(f.module, ".so") {
		return r.Modules[0]
	}
	return m
}

// innermost finds the first frame in rewritten code. If that one cannot be placed, its caller is no substitute.
func (r report) innermost() (string, []Place, error) {
	for i, f := range r.stack {
		m := r.moduleOf(f)
		if m == nil {
			continue
		}
		name, places := r.locate(i, m)
		if len(places) == 0 && f.function == "" && seemsToLieIn(f, m) {
			return "", nil, fmt.Errorf("has a frame at %#x that does not fit the code of %s: the report is of another build, "+
				"or too short to show where the file was loaded; give a report with names, or aim at an address",
				cmp.Or(f.offset, f.pc), m.Name)
		}
		if len(places) == 0 {
			continue
		}
		if _, byAddress := r.placed[i]; !byAddress && i > 0 && r.hidesCallee(places[0], f, r.stack[i-1]) {
			return "", nil, fmt.Errorf("names %s, which has no symbol here; "+
				"give debug data with --debug-file, or aim at its caller %s", r.stack[i-1].function, f.function)
		}
		return name, places, nil
	}
	return "", nil, fmt.Errorf("has no frame that can be found in %s (it names: %s); "+
		"give debug data with --debug-file, or add the library with --lib", r.Modules[0].Name, text.Some(functionNames(r.stack)))
}

// locate finds a frame by its source line, else by its address, else by its function's name.
func (r report) locate(i int, m *program.Module) (string, []Place) {
	f := r.stack[i]
	if f.module != "" && r.module(f.module) != nil {
		r.scope = []*program.Module{m}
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
	place, ok := r.placed[i]
	holdsPlace := func(function Place) bool { return r.Graph.Entry(place.Node) == r.Graph.Entry(function.Node) }
	if ok && (len(byName) == 0 || slices.ContainsFunc(byName, holdsPlace)) {
		return m.Qualify(place.Addr.String()), []Place{place}
	}
	return f.function, byName
}

// seemsToLieIn reports whether a frame with no name is in a module, rather than in a library or at a wild address.
func seemsToLieIn(f frame, m *program.Module) bool {
	const randomBases = 1 << 40 // how far above gdb's base Linux may load a program
	if f.module != "" {
		isStub := f.stopped && fitter{Module: m}.isStub(f.offset)
		return !strings.HasPrefix(f.module, "<") && !isStub
	}
	inCode := func(base uint64) bool { return m.Image.Executable(f.pc - base) }
	inStub := func(base uint64) bool { return fitter{Module: m}.isStub(f.pc - base) }
	if f.stopped && slices.ContainsFunc(usualBases(m), inStub) {
		return false
	}
	return slices.ContainsFunc(usualBases(m), inCode) || !m.Image.Fixed() && f.pc-gdbBase < randomBases
}

// hidesCallee reports whether the frame inside one that was found by name is of the same stripped file.
// Such a file still names main and its exports, and to aim there would miss the crash's own function.
func (r report) hidesCallee(place Place, caller, callee frame) bool {
	const nearby = 32 << 20 // two addresses this close are taken to be in one file
	m, _ := r.Locate(place.Node)
	if len(m.Image.Symbols) > 0 || len(r.debugInfo(m).symbols) > 0 || r.moduleOf(callee) == nil || callee.function == "" {
		return false
	}
	isImported := imports(m, callee.function)
	if isImported || strings.HasPrefix(callee.function, "_") || callee.function == "operator" { // a library's, or a sanitizer's
		return false
	}
	file := func(f frame) string { return f.source[:max(strings.LastIndexByte(f.source, ':'), 0)] }
	return callee.module != "" || file(callee) != "" && file(callee) == file(caller) ||
		callee.pc != 0 && max(callee.pc, caller.pc)-min(callee.pc, caller.pc) < nearby
}

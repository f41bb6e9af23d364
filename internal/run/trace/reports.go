package trace

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	sanitizerSymbol  = regexp.MustCompile(`^(_ZN\d+)?_{2,3}(asan|lsan|msan|tsan|ubsan|sanitizer|interceptor)`)
	sanitizerLibrary = regexp.MustCompile(`^lib(asan|lsan|tsan|ubsan|clang_rt)\.`)

	sanitizerTitle = regexp.MustCompile(`(?m)^(?:==\d+== ?)?(?:ERROR|WARNING): \w+Sanitizer: .*$|^(.*): runtime error: .*$`)
	sanitizerKind  = regexp.MustCompile(`(?m)^SUMMARY: \w+Sanitizer: (data race|[A-Za-z][\w-]*)`)
	sanitizerFrame = regexp.MustCompile(`^\s+#(\d+) 0x[0-9a-f]+ .*?\((/.*)\+0x([0-9a-f]+)\)`)
	sanitizerSize  = regexp.MustCompile(`(?m)^(READ|WRITE) of size (\d+)`)
	sanitizerPlace = regexp.MustCompile(`(?m) is located (\d+ bytes .* region)`)
)

// location is an address in a file.
type location struct {
	path string
	addr uint64
}

// sanitizerReport is what a sanitizer said of an error.
type sanitizerReport struct {
	kind, title, access     string
	source                  string // of undefined behaviour
	stack, allocated, freed []location
}

// parseSanitizerReport reads the last report in a program's output. Its frames have no symbols, as we ask for none.
func parseSanitizerReport(stderr string) *sanitizerReport {
	titles := sanitizerTitle.FindAllStringSubmatchIndex(stderr, -1)
	if titles == nil {
		return nil
	}
	text := stderr[titles[len(titles)-1][0]:]
	title := sanitizerTitle.FindStringSubmatch(text)
	r := &sanitizerReport{kind: "sanitizer-error", title: title[0], source: title[1]}
	if _, rest, ok := strings.Cut(r.title, ": "); ok {
		r.title = rest
	}
	switch kind := sanitizerKind.FindStringSubmatch(text); {
	case r.source != "":
		r.kind = "undefined-behavior"
	case strings.Contains(r.title, "memory leaks"):
		r.kind = "memory-leak"
	case kind != nil:
		r.kind = strings.ReplaceAll(kind[1], " ", "-")
	}
	if place := sanitizerPlace.FindStringSubmatch(text); place != nil {
		r.access = place[1]
		if size := sanitizerSize.FindStringSubmatch(text); size != nil {
			r.access = strings.ToLower(size[1]) + " of size " + size[2] + ", " + r.access
		}
	}
	r.readStacks(text)
	return r
}

func (r *sanitizerReport) readStacks(text string) {
	stack, heading := &r.stack, ""
	for line := range strings.Lines(text) {
		match := sanitizerFrame.FindStringSubmatch(line)
		if match == nil {
			heading = line
			continue
		}
		if match[1] == "0" && r.stack != nil {
			switch {
			case strings.Contains(heading, "freed by"):
				stack = &r.freed
			case strings.Contains(heading, "allocated by"):
				stack = &r.allocated
			default:
				stack = new([]location) // where a thread was started, or a frame that holds a buffer
			}
		}
		// A sanitizer prints each return address less one.
		addr, _ := strconv.ParseUint(match[3], 16, 64)
		*stack = append(*stack, location{match[2], addr + 1})
	}
}

// readSanitizerReport takes a crash's kind and stack from a sanitizer's report, if there is one.
func (j *Judge) readSanitizerReport(s *scene, stderr string) {
	r := parseSanitizerReport(stderr)
	if r == nil || !s.aborted(stderr) {
		return
	}
	frames := func(locations []location) (stack []frame) {
		for _, l := range locations {
			stack = append(stack, j.frameAt(l.path, l.addr, 1))
		}
		return withoutSanitizer(stack)
	}
	s.Kind, s.Message, s.Location, s.reported = r.kind, r.title, r.source, true
	s.frames = withoutSanitizer(s.frames)
	if r.stack != nil {
		s.frames = frames(r.stack)
	}
	if r.allocated != nil {
		s.Heap = &HeapError{Access: r.access, Allocated: shown(frames(r.allocated)), Freed: shown(frames(r.freed))}
	}
}

// aborted reports whether it was the sanitizer that ended the run. One that is told to carry on leaves reports behind.
func (s *scene) aborted(stderr string) bool {
	return len(s.frames) == 0 || strings.Contains(stderr, "==ABORTING") || slices.ContainsFunc(s.frames, inSanitizer)
}

func inSanitizer(f frame) bool {
	return sanitizerLibrary.MatchString(f.Module) || f.function != nil && f.file.sanitizer[f.function.Start]
}

// withoutSanitizer drops the frames at the top of a stack that are a sanitizer's. In a stripped program, only its
// entry points have names.
func withoutSanitizer(frames []frame) []frame {
	const longestGap = 8 // of unnamed frames; after more, a named one has called back into the program
	first := 0
	for i, f := range frames {
		if i > first+longestGap {
			break
		}
		if inSanitizer(f) {
			first = i + 1
		}
	}
	if first == len(frames) {
		return frames
	}
	return frames[first:]
}

const panicMark = "panicked at "

// Before Rust 1.73, the message came first, in quotes.
var rustPanic = regexp.MustCompile(`(?m)^thread '.* ` + panicMark + `(?:'((?s:.*?))', )?(.+:\d+:\d+)(?::\n(.*))?$`)

// readPanic takes a crash's place from what a Rust program said, if it panicked. stack is where it said so.
func (s *scene) readPanic(stderr string, stack []frame) {
	panics := rustPanic.FindAllStringSubmatch(stderr, -1)
	if panics == nil || s.reported {
		return
	}
	// A panic in a thread leads to a second where it is joined.
	first, last := panics[0], panics[len(panics)-1]
	s.Kind, s.Location, s.Message = "panic", first[2], first[1]+first[3]
	s.panics = []string{first[2], last[2]}
	if stack != nil {
		s.frames = stack
	}
}

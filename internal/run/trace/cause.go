package trace

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/binary/image"
)

// scene is a crash, with all that tells its cause.
type scene struct {
	*Crash
	frames   []frame
	said     []frame // where its message was written
	program  *image.Image
	reported bool     // a sanitizer named the place
	panics   []string // the source locations of a Rust program's first and last
}

// isDeliberate reports whether the program ended itself, so that the top of its stack is not where the bug is.
func (s *scene) isDeliberate() bool { return s.Signal == 0 || s.Signal == int(unix.SIGABRT) }

func (s *scene) cause() string {
	if victim, ok := s.smashed(); ok { // how it ends depends only on how far the overflow went
		return digest("smashed", functionOf(victim.whole()))
	}
	return digest(s.Kind, s.marks())
}

func digest(parts ...any) string {
	sum := fnv.New32a()
	fmt.Fprint(sum, parts...)
	return fmt.Sprintf("%08x", sum.Sum32())
}

// smashed returns the function whose frame an overflow ran over, if the crash is the overflow's.
// The frames above it are whatever the input made them.
func (s *scene) smashed() (victim frame, ok bool) {
	frames := culprits(s.frames)
	switch {
	case len(frames) == 0 || s.Kind == StackOverflow || s.reported:
		return frame{}, false
	case s.smashedCanary():
		return frames[s.deciding(frames)], true
	case s.Signal != int(unix.SIGSEGV) && s.Signal != int(unix.SIGBUS):
		return frame{}, false
	case s.frames[0].isReturn():
		return s.frames[0], true
	case uint64(s.Address)-frames[0].sp < largestStack: // it ran off the top of the stack
		for i := 1; i < len(frames) && !frames[i].guessed; i++ {
			if !frames[i].isCaller() {
				return frames[i-1], true
			}
		}
	}
	return frame{}, false
}

// marks returns what two crashes of one kind share if they have one cause.
func (s *scene) marks() []string {
	frames := culprits(s.frames)
	switch {
	case s.panics != nil:
		return s.panicMarks()
	case len(frames) == 0 && s.Heap != nil && len(s.Heap.Allocated) > 0:
		return []string{s.Heap.Allocated[0].String()}
	case len(frames) == 0:
		return []string{constantIn(s.program, s.Message)}
	case s.Kind == StackOverflow:
		return recurring(frames)
	case s.isDeliberate() && !s.reported, s.Heap == nil && frames[0].isTrap():
		return s.checkMarks(frames)
	}
	return append(places(frames[:1]), callerOf(frames, 0))
}

func culprits(frames []frame) []frame {
	return frames[max(slices.IndexFunc(frames, func(f frame) bool { return !isSystem(f.Frame) }), 0):]
}

// places names frames by their addresses. It ends at one in no file, which differs from run to run.
func places(frames []frame) []string {
	var names []string
	for _, f := range frames {
		if f.Module == "" {
			break
		}
		names = append(names, f.Module+"+"+f.Addr.String())
	}
	return names
}

// callerOf names the function that called a frame's, as a small routine fails for each caller's own reasons.
func callerOf(frames []frame, i int) string {
	if i+1 >= len(frames) || !frames[i+1].isCaller() {
		return ""
	}
	return frames[i+1].Module + frames[i+1].whole().Function
}

func functionOf(f frame) string { return f.Module + cmp.Or(f.Function, f.Addr.String()) }

// recurring returns the functions of an endless recursion. Where the stack ends is chance, and so is what was running
// there. If nothing recurs, one frame was too large.
func recurring(frames []frame) []string {
	const often = 3
	deep := frames
	if len(frames) > overflowFrames/2 {
		deep = frames[overflowFrames/4:]
	}
	count := map[string]int{}
	var functions []string
	for _, f := range deep {
		count[functionOf(f)]++
		if count[functionOf(f)] == often && !isSystem(f.Frame) {
			functions = append(functions, functionOf(f))
		}
	}
	if functions == nil {
		return []string{functionOf(frames[0])}
	}
	slices.Sort(functions)
	return functions
}

func (s *scene) smashedCanary() bool {
	return strings.Contains(s.Message, "stack smashing detected") ||
		slices.ContainsFunc(s.frames, func(f frame) bool { return f.Function == "__stack_chk_fail" })
}

// isStatic reports whether the C library's own frames cannot be told from the program's.
func (s *scene) isStatic() bool { return s.isDeliberate() && !isSystem(s.frames[0].Frame) }

// deciding returns the index of the frame that found something wrong. Those before it only report and end the program.
func (s *scene) deciding(frames []frame) int {
	const (
		raiseFrames = 4 // those of raise, which can return, and then abort's
		mostHelpers = 12
	)
	i := 0
	if s.isStatic() {
		i = slices.IndexFunc(frames[:min(len(frames), raiseFrames)], frame.neverReturns) + 1
		if i+1 < len(frames) && frames[i+1].neverReturns() { // the routine that prints libc's complaints can return
			i++
		}
	}
	// Where the C library found the error, as free does, its caller is no helper for being short.
	sure := s.callsForTheEnd(frames)
	for ; i < mostHelpers && i+1 < len(frames) && frames[i+1].isCaller(); i++ {
		f := frames[i].whole()
		switch {
		case f.neverReturns():
		case s.smashedCanary():
			return i
		case sure && f.isUnconditional():
		case f.onlyChecks():
			sure = false
		default:
			return i
		}
	}
	return min(i, len(frames)-1)
}

// callsForTheEnd reports whether the program asked outright to be ended. frames are its own.
func (s *scene) callsForTheEnd(frames []frame) bool {
	system := s.frames[:len(s.frames)-len(frames)]
	if len(system) == 0 {
		return true
	}
	return slices.Contains([]string{"abort", "raise", "kill", "exit", "_exit", "_Exit"}, system[len(system)-1].Function)
}

// assertion matches the part of a failed assert's message that follows the program's name.
var assertion = regexp.MustCompile(`[^ :]+:\d+: .*Assertion .* failed|^Assertion failed: .*`)

// checkMarks names the check that failed, and notes it in the crash.
// A compiler may give two checks in a function one call, so its message counts too.
func (s *scene) checkMarks(frames []frame) []string {
	const staticFrames = 8 // in which a static program's own call of free, say, is sure to be
	last := s.deciding(frames)
	if last > 0 {
		s.CalledFrom = &frames[last].Frame
	}
	words := cmp.Or(assertion.FindString(s.Message), s.wordsOf(frames[:last+1]))
	if s.isStatic() {
		last = max(last, min(len(frames), staticFrames)-1)
	}
	return append(places(frames[:last+1]), callerOf(frames, last), words)
}

// wordsOf returns the constant part of the message, if one of a check's frames wrote it.
// Last words from elsewhere may be only a warning, unless main has returned and left no other trace.
func (s *scene) wordsOf(check []frame) string {
	speakers := culprits(s.said)
	if !s.isStatic() {
		speakers = speakers[:min(len(speakers), 1)]
	}
	leftMain := s.Signal == 0 && check[0] == s.frames[len(s.frames)-1]
	for _, speaker := range speakers {
		isCheck := slices.ContainsFunc(check, func(f frame) bool { return functionOf(f.whole()) == functionOf(speaker.whole()) })
		if speaker.file != nil && (isCheck || leftMain) {
			return constantIn(speaker.file.original, s.Message)
		}
	}
	return ""
}

// panicMarks names a panic by its place in the source. One in Rust's own library is told apart by the stack.
func (s *scene) panicMarks() []string {
	const depth = 20 // the machinery of a panic takes about a dozen
	if !strings.HasPrefix(s.panics[0], "/rustc/") && !strings.HasPrefix(s.panics[0], "library/") {
		return s.panics
	}
	frames := culprits(s.frames)
	return slices.Concat(s.panics, places(frames[:min(len(frames), depth)]))
}

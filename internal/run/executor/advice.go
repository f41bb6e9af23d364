package executor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/loader"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/stored"
	"github.com/sieverw/sieverw/internal/run/mappings"
)

const (
	mostOfAKind = 4 // pieces of advice; an input may make the program load, execute or look for any name

	// A library is worth rewriting if it takes one part in timeParts of the samples, of which there must be leastSamples.
	sampleBatch, leastSamples, timeParts = 16, 32, 4
	// Once there are enoughSamples, only one batch in sampleStride is looked at, since each means reading /proc.
	enoughSamples, sampleStride = 256, 256

	// A reason is told of once it has sent leastForked runs to the fork server, and one in forkedParts.
	leastForked, forkedParts = 32, 100
)

// adviser turns what runs have shown into advice, each piece once.
type adviser struct {
	advice []string
	given  map[string][]string // the subjects, by kind

	noticesRead, samplesRead uint32
	samples, sampleBatches   int
	samplesIn                map[string]int // by library
	runs                     int
	passedOn                 map[abi.Run]int // by Code and Detail
	usersFiles               map[string]bool // the names in the folder that the campaign was started from
	examinations             int             // of plug-ins
}

// rewind is for the rings of a new server.
func (a *adviser) rewind() { a.noticesRead, a.samplesRead = 0, 0 }

func (a *adviser) mayGive(kind, subject string) bool {
	return len(a.given[kind]) < mostOfAKind && !slices.Contains(a.given[kind], subject)
}

func (a *adviser) give(kind, subject, format string, args ...any) {
	if !a.mayGive(kind, subject) {
		return
	}
	if a.given == nil {
		a.given = map[string][]string{}
	}
	a.given[kind] = append(a.given[kind], subject)
	a.advice = append(a.advice, text.Safe(fmt.Sprintf(format, args...)))
}

func (a *adviser) countPassedOn(runs []abi.Run) {
	a.runs += len(runs)
	for i := range runs {
		if runs[i].Status != abi.StatusUnsupported {
			continue
		}
		if a.passedOn == nil {
			a.passedOn = map[abi.Run]int{}
		}
		cause := abi.Run{Code: runs[i].Code, Detail: runs[i].Detail}
		a.passedOn[cause]++
		if count := a.passedOn[cause]; count >= leastForked && count*forkedParts >= a.runs {
			why := Explain(&cause)
			a.give("fork", why, "many runs go to the fork server, which is slow: %s", why)
		}
	}
}

// isWorthRewriting reports whether a file that the program has mapped is a library, and neither a copy nor the C runtime.
func isWorthRewriting(p *program.Program, path string) bool {
	isCopy := func(m *program.Module) bool { return m.File == path }
	isOurs := strings.HasPrefix(filepath.Base(path), "libsieverw-")
	return strings.Contains(filepath.Base(path), ".so") && !slices.ContainsFunc(p.Modules, isCopy) && !isOurs &&
		!loader.IsRuntime(filepath.Base(path)) && !strings.Contains(path, "/gconv/")
}

// wantsSamples reports whether a batch of them is to be weighed.
func (a *adviser) wantsSamples() bool {
	a.sampleBatches++
	return a.samples < enoughSamples || a.sampleBatches%sampleStride == 0
}

func (a *adviser) weigh(p *program.Program, files mappings.List, samples []uint64) {
	if a.samplesIn == nil {
		a.samplesIn = map[string]int{}
	}
	a.samples += len(samples)
	for _, pc := range samples {
		a.samplesIn[files.FileAt(pc)]++
	}
	for path, count := range a.samplesIn {
		if a.samples >= leastSamples && count*timeParts >= a.samples && isWorthRewriting(p, path) {
			a.give("time", path, "%d%% of the program's time goes to %s, which was not rewritten; to see its code, add %s",
				100*count/a.samples, filepath.Base(path), libFlags(path))
		}
	}
}

func libFlags(paths ...string) string {
	var words []string
	for _, path := range paths {
		words = append(words, "--lib", path)
	}
	return text.Command(words...) + " to the rewrite"
}

// missed takes a path at which the program has found nothing in its working folder.
func (a *adviser) missed(w *Workspace, path string) {
	if a.usersFiles == nil {
		a.usersFiles = map[string]bool{}
		entries, _ := os.ReadDir(".") // without them there is no advice
		for _, entry := range entries {
			a.usersFiles[entry.Name()] = true
		}
	}
	path = filepath.Clean(path)
	first, _, _ := strings.Cut(path, "/")
	if w.Folder != "" || !a.usersFiles[first] || !a.mayGive("missed", path) {
		return
	}
	full := anchor(path)
	if _, err := os.Stat(full); err == nil && !strings.HasPrefix(w.Scratch, full+"/") {
		a.give("missed", path, "the program looks for %s in its working folder, which is an empty one of its own; "+
			"to let it see the one here, add --cwd .", path)
	}
}

// executed takes a path that the program has tried to execute.
func (a *adviser) executed(p *program.Program, path string) {
	if !filepath.IsAbs(path) || !a.mayGive("exec", path) || strings.HasPrefix(path, "/proc/") {
		return
	}
	real, err := filepath.EvalSymlinks(path)
	isFollowed := func(m *program.Module) bool {
		original, _ := filepath.EvalSymlinks(m.Path)
		return real == m.File || real == original
	}
	isShell := path == "/bin/sh" // it stands for system and popen, and is hardly ever what does the work
	switch {
	case err != nil || isShell || slices.ContainsFunc(programsOf(p), isFollowed):
	case stored.PresentAt(real):
		a.give("exec", path, "the program executes %s, which then runs unseen; "+
			"to have it followed, give a seed that gets there", path)
	default:
		a.give("exec", path, "the program executes %s, which runs unseen; if that does the work, rewrite and fuzz it instead", path)
	}
}

package kernel

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
)

var (
	programs = flag.Int("programs", 3000, "how many programs to generate")
	seed     = flag.Uint64("seed", 1, "the seed of the generator")
	shown    = flag.Int("show", 5, "how many kinds of difference to shrink and print, commonest first")
	about    = flag.String("subject", "", "generate only programs about this subject")
	only     = flag.String("only", "", "print only the kinds of difference that match this expression")
)

const (
	// leastCompared is the share of runs that must stay in the snapshot. One that always left would be exact too.
	leastCompared = 0.75
	// mostUnsteady is the share of runs on which the kernel may disagree with itself.
	mostUnsteady = 0.0005
)

func testWorld(t *testing.T) *world {
	t.Helper()
	if _, err := exec.LookPath("gcc"); err != nil && os.Getenv("CI") == "" {
		t.Skip("gcc is not installed")
	}
	w, err := newWorld(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func TestSnapshotAgreesWithKernel(t *testing.T) {
	w := testWorld(t)
	t.Run("generated", func(t *testing.T) { testGenerated(t, w) })
	t.Run("alarm", func(t *testing.T) { testAlarm(t, w) })
	t.Run("folder", func(t *testing.T) { testFolder(t, w) })
	t.Run("empty vector", func(t *testing.T) { testEmptyVector(t, w) })
	t.Run("unseen", func(t *testing.T) { testUnseen(t, w) })
	t.Run("planted", func(t *testing.T) { testPlanted(t, w) })
}

func testGenerated(t *testing.T, w *world) {
	chosen := slices.DeleteFunc(slices.Clone(subjects), func(s subject) bool { return *about != "" && s.name != *about })
	if len(chosen) == 0 {
		t.Fatalf("there is no subject %q", *about)
	}
	found := newTally()
	sessions := (*programs + programsPerSession - 1) / programsPerSession
	for i := range sessions {
		if err := w.check(newSession(*seed, uint64(i), chosen), found); err != nil {
			t.Fatalf("session %d: %v", i, err)
		}
	}
	runs := float64(rounds * programsPerSession * sessions)
	t.Logf("%d programs, %.0f runs: %d compared, of which %d died and %d differed; %d preludes never read the input",
		programsPerSession*sessions, runs, found.compared, found.faults, len(found.differences), found.neverRead)
	t.Logf("runs that left the snapshot:\n%s", table(found.left))
	t.Logf("steps compared: %v", found.steps)
	if share := float64(found.compared) / runs; share < leastCompared {
		t.Errorf("only %.0f%% of runs were compared; want %.0f%%", 100*share, 100*leastCompared)
	}
	for _, d := range found.unsteady[:min(len(found.unsteady), *shown)] {
		t.Logf("not compared, as a second run on the kernel, shown as the snapshot's, differed:\n%v", d)
	}
	if float64(len(found.unsteady)) > mostUnsteady*runs {
		t.Errorf("the kernel disagreed with itself %d times; some programs do not repeat", len(found.unsteady))
	}
	report(t, w, found)
}

// touch reads standard input, and so takes the snapshot.
var touch = call("read", unix.SYS_READ, number(0), address(areaBuffer, 0, 1), number(1))

// testAlarm has an alarm end a sleep, set before the snapshot or after it, with a handler and without.
func testAlarm(t *testing.T, w *world) {
	alarm := call("alarm", unix.SYS_ALARM, number(1))
	sleep := call("nanosleep", unix.SYS_NANOSLEEP, structure(number(2), number(0)), number(0))
	handle := call("sigaction", unix.SYS_RT_SIGACTION,
		signalOperand(unix.SIGALRM), actionOf(handler, number(0), number(0)), number(0), number(maskSize))
	expectAgreement(t, w,
		&session{stdin: true, prelude: []step{handle, touch}, programs: []program{{steps: []step{alarm, sleep}}}},
		&session{stdin: true, prelude: []step{alarm, touch}, programs: []program{{steps: []step{sleep}}}})
}

// testFolder lists a folder that start-up opened, after another run did so to its end.
func testFolder(t *testing.T, w *world) {
	open := call("open", unix.SYS_OPEN, text("$WORLD"), readOnly).into(0)
	list := call("getdents", unix.SYS_GETDENTS64, variable(0), address(areaBuffer, 0, page), number(page))
	list = list.writing(outEntries, 1)
	expectAgreement(t, w, &session{
		stdin:    true,
		prelude:  []step{open, touch},
		programs: []program{{steps: []step{list, list}}, {steps: []step{list}}},
	})
}

// testEmptyVector writes no bytes to a device that refuses every write.
func testEmptyVector(t *testing.T, w *world) {
	open := call("open", unix.SYS_OPEN, text("/dev/full"), readWrite).into(0)
	write := call("writev", unix.SYS_WRITEV, variable(0), structure(number(0), number(0)), number(1))
	expectAgreement(t, w, &session{stdin: true, prelude: []step{touch}, programs: []program{{steps: []step{open, write}}}})
}

// testUnseen has changes that a later look must not show. File systems differ here, so the kernel is not asked.
func testUnseen(t *testing.T, w *world) {
	const mapping area = 0
	makeFile := call("open", unix.SYS_OPEN, text("new"), readWrite.or(create), number(0o644)).into(0)
	openFolder := call("open", unix.SYS_OPEN, text("."), readOnly).into(1)
	list := call("getdents", unix.SYS_GETDENTS64, variable(1), address(areaBuffer, 0, page), number(page)).writing(outEntries, 1)
	resize := func(size int64) step { return call("ftruncate", unix.SYS_FTRUNCATE, variable(0), number(size)) }
	writeFar := call("pwrite", unix.SYS_PWRITE64, variable(0), address(areaData, 0, 1), number(1), number(2*page))
	mapFile := call("mmap", unix.SYS_MMAP, number(0), number(page), protReadWrite, mapShared, variable(0), number(0)).placing(mapping)
	pastEnd := address(mapping, page/2, wordSize)
	store, load := act("store", actStore, pastEnd, number(wordSize), number(1)), act("load", actLoad, pastEnd, number(wordSize))
	for name, pair := range map[string][]program{
		"a name made after the listing's end": {{steps: []step{openFolder, list, makeFile, list}}, {steps: []step{openFolder, list, list}}},
		"a store past the end, then a resize": {
			{steps: []step{makeFile, resize(1), mapFile, store, resize(page), load}},
			{steps: []step{makeFile, resize(page), mapFile, load}},
		},
		"a store past the end, then a write": {
			{steps: []step{makeFile, resize(1), mapFile, store, writeFar, load}},
			{steps: []step{makeFile, resize(page), mapFile, load}},
		},
	} {
		runs, err := w.underSnapshot(&session{stdin: true, prelude: []step{touch}, programs: pair})
		if err != nil {
			t.Fatal(err)
		}
		with, without := runs[0], runs[1]
		if with.end != exitedWith(0) || with.records[len(with.records)-1] != without.records[len(without.records)-1] {
			t.Errorf("%s shows:\nwith    %+v\nwithout %+v", name, with, without)
		}
	}
}

func expectAgreement(t *testing.T, w *world, sessions ...*session) {
	found := newTally()
	for _, s := range sessions {
		if err := w.check(s, found); err != nil {
			t.Fatal(err)
		}
	}
	for _, d := range found.differences {
		t.Error(d)
	}
}

// testPlanted tests the test. Only under an executor is the fuzzer's memory there to be read.
func testPlanted(t *testing.T, w *world) {
	planted := act("load", actLoad, number(abi.SharedAddr), number(1))
	look := call("fstat", unix.SYS_FSTAT, number(0), address(areaBuffer, 0, statSize)).writing(outStat, 1)
	s := &session{
		stdin:    true,
		prelude:  []step{look, look},
		programs: []program{{steps: []step{look}}, {steps: []step{look, look, planted, look}}, {steps: []step{look}}},
	}
	found := newTally()
	if err := w.check(s, found); err != nil {
		t.Fatal(err)
	}
	if len(found.differences) != rounds || found.compared != rounds*len(s.programs) {
		t.Fatalf("%d of %d runs differed; want those of one program", len(found.differences), found.compared)
	}
	shrunk := w.shrink(found.differences[0])
	want := "load: kernel dies of SIGSEGV, snapshot succeeds"
	if shrunk.kind() != want || len(shrunk.steps()) != 2 || len(shrunk.session.programs) != 1 {
		t.Errorf("want %q, after one step that touches the input, in:\n%v", want, shrunk)
	}
}

// report fails the test if there are differences, and prints one of each of the commonest kinds, shrunk.
func report(t *testing.T, w *world, found *tally) {
	if len(found.differences) == 0 {
		return
	}
	counts, first := map[string]int{}, map[string]*difference{}
	for _, d := range found.differences {
		kind := d.kind()
		counts[kind]++
		first[kind] = cmp.Or(first[kind], d)
	}
	t.Errorf("runs that differed, by kind:\n%s", table(counts))
	wanted, err := regexp.Compile(*only)
	if err != nil {
		t.Fatal(err)
	}
	kinds := slices.DeleteFunc(commonestFirst(counts), func(kind string) bool { return !wanted.MatchString(kind) })
	for _, kind := range kinds[:min(len(kinds), *shown)] {
		t.Errorf("%s\n%v", kind, w.shrink(first[kind]))
	}
}

func commonestFirst(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
}

func table(counts map[string]int) string {
	var out strings.Builder
	for _, key := range commonestFirst(counts) {
		fmt.Fprintf(&out, "%7d  %s\n", counts[key], key)
	}
	return out.String()
}

package kernel

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/run/executor"
)

// transcript is all that a run showed.
type transcript struct {
	records []record
	end     string
	left    string // why it left the snapshot, if it did
}

// unknownEnd is that of a prelude that never got to a snapshot. Only its steps are compared.
const unknownEnd = "never reads its input"

func diedOf(signal int) string   { return "dies of " + executor.SignalName(signal) }
func exitedWith(code int) string { return fmt.Sprint("exits with ", code) }

// parting returns the step at which two transcripts first differ, or none. A different end counts for the last step.
func parting(a, b transcript) int {
	shorter := min(len(a.records), len(b.records))
	for i := range shorter {
		if a.records[i] != b.records[i] {
			return i
		}
	}
	if len(a.records) != len(b.records) || a.end != b.end && a.end != unknownEnd && b.end != unknownEnd {
		return max(shorter-1, 0)
	}
	return none
}

// difference is a run that the snapshot got wrong.
type difference struct {
	session          *session
	program          int // or noProgram
	at               int // the step, counted from the start of the prelude
	kernel, snapshot transcript
}

func (s *session) program(index int) program {
	if index == noProgram {
		return program{input: s.first}
	}
	return s.programs[index]
}

func (d *difference) steps() []step {
	return slices.Concat(d.session.prelude, d.session.program(d.program).steps)
}

// outcome says what came of a step, by way of say, with the run's end if it is the last.
func (t transcript) outcome(at int, say func(record) string) string {
	switch {
	case at >= len(t.records):
		return "is not reached"
	case t.records[at].progress == begun:
		return t.end
	case at == len(t.records)-1 && t.end != exitedWith(0):
		return say(t.records[at]) + ", and then " + t.end
	}
	return say(t.records[at])
}

// kind is the same for differences that are likely to have one cause.
func (d *difference) kind() string {
	return fmt.Sprintf("%s: kernel %s, snapshot %s",
		d.steps()[d.at].name, d.kernel.outcome(d.at, record.brief), d.snapshot.outcome(d.at, record.brief))
}

func (d *difference) String() string {
	var out strings.Builder
	s := d.session
	fmt.Fprintf(&out, "static: %t, fixed clock: %t, no keys: %t, standard input: %t, first input: %d bytes\n",
		s.static, s.fixedClock, s.noKeys, s.stdin, len(s.first))
	for i, other := range s.programs {
		if i == d.program || len(s.programs) == programsPerSession { // it has not been shrunk
			continue
		}
		fmt.Fprintf(&out, "another run, with %d bytes:\n", len(other.input))
		for _, step := range other.steps {
			fmt.Fprintf(&out, "    %v\n", step)
		}
	}
	fmt.Fprintln(&out, "prelude:")
	for i, step := range d.steps()[:d.at+1] {
		if i == len(s.prelude) {
			fmt.Fprintf(&out, "the run, with %d bytes:\n", len(s.program(d.program).input))
		}
		describe := func(r record) string { return r.describe(step) }
		if i < d.at {
			fmt.Fprintf(&out, "    %v -> %s\n", step, d.kernel.outcome(i, describe))
			continue
		}
		fmt.Fprintf(&out, "    %v\n        kernel:   %s\n        snapshot: %s\n",
			step, d.kernel.outcome(i, describe), d.snapshot.outcome(i, describe))
	}
	return out.String()
}

// tally counts what sessions have shown. Its units are runs under the snapshot.
type tally struct {
	compared    int
	faults      int            // of those compared, the runs that died
	steps       map[string]int // of those compared, the steps that were done, by name
	left        map[string]int // by the reason, and the step that gave it
	unsteady    []*difference  // between two runs on the kernel
	neverRead   int            // sessions whose prelude did not get as far as the input
	differences []*difference
}

func newTally() *tally { return &tally{steps: map[string]int{}, left: map[string]int{}} }

// check runs a session both ways, and adds what it shows to a tally.
func (w *world) check(s *session, t *tally) error {
	runs, err := w.underSnapshot(s)
	if err != nil {
		return err
	}
	return w.withOracle(s, func(o *oracle) error {
		expected := map[int]transcript{}
		for _, run := range runs {
			if run.left != "" {
				t.countLeft(s, run)
				continue
			}
			if _, ok := expected[run.program]; !ok {
				expected[run.program], err = o.run(s.program(run.program))
				if err != nil {
					return err
				}
			}
			if err := t.compare(o, run, expected[run.program]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *tally) countLeft(s *session, run snapshotRun) {
	reason := run.left
	if last := len(run.records) - 1; last >= 0 && run.records[last].progress == begun {
		reason += " (" + slices.Concat(s.prelude, s.program(run.program).steps)[last].name + ")"
	}
	t.left[reason]++
}

// secondOpinions is how often the kernel must repeat itself before a difference is the snapshot's fault.
const secondOpinions = 8

func (t *tally) compare(o *oracle, run snapshotRun, kernel transcript) error {
	d := &difference{o.session, run.program, parting(kernel, run.transcript), kernel, run.transcript}
	if d.at != none {
		// A machine that stalls can change what an alarm has left to run, another process can hold a lock,
		// and a real thread may not be asleep yet.
		for range secondOpinions {
			again, err := o.run(o.session.program(run.program))
			if err != nil {
				return err
			}
			if at := parting(kernel, again); at != none {
				t.unsteady = append(t.unsteady, &difference{o.session, run.program, at, kernel, again})
				return nil
			}
		}
		t.differences = append(t.differences, d)
	}
	t.compared++
	if run.end == unknownEnd {
		t.neverRead++
	}
	if kernel.end != exitedWith(0) {
		t.faults++
	}
	for i, step := range d.steps()[:len(kernel.records)] {
		if kernel.records[i].progress != skipped {
			t.steps[step.name]++
		}
	}
	return nil
}

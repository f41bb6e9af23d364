package stage

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

// visitsLogged is how many visits of one run to a comparison can be asked about.
const visitsLogged = 64

var errTimeUp = errors.New("the time for probes is up")

// prober runs variants of an entry, while some comparisons log every visit. It is an infer.Program.
type prober struct {
	tools *Tools
	from  queue.Origin
	arm   uint32
	end   deadline
}

// Probe fails with errTimeUp after the deadline.
func (p prober) Probe(sites []uint32, input []byte, edits []mutate.Edit) ([][]abi.Compare, error) {
	var ids []hooks.ComparisonID
	for _, site := range sites {
		id := hooks.ComparisonID(site)
		ids = union(ids, append(p.tools.jointWith(id), id))
	}
	return p.run(ids, len(edits), func(buffer []byte, i int) []byte { return edits[i].Apply(buffer, input) })
}

// Settle runs an answer that changes one of the entry's lengths once more, with its region grown to fit.
func (p prober) Settle(answer []byte) error {
	e := p.from.Parent
	if len(answer) != len(e.Data) {
		return nil
	}
	changed := mutate.Difference(e.Data, answer)
	resize, ok := e.Layout.Meaning(e.Data, mutate.Edit{At: changed.Start, Size: changed.End - changed.Start, With: answer[changed.Start:changed.End]})
	if !ok {
		return nil
	}
	m := editsOf(e, p.arm, []attempt{{Edit: resize, follow: true}})
	m.from = p.from
	_, err := p.tools.try(m)
	return err
}

// run returns the log of each of some numbered inputs. Whatever news they have is kept.
func (p prober) run(ids []hooks.ComparisonID, count int, write func([]byte, int) []byte) ([][]abi.Compare, error) {
	t, logs := p.tools, make([][]abi.Compare, count)
	options := runner.Options{
		From: p.from, Arm: p.arm, Learn: true, Cut: t.Slow.CutFor(p.from.Parent),
		Log: runner.Logging{PerSite: visitsLogged, Repeats: true},
	}
	keep := func(run *abi.Run) bool { return run.CompareCount > 0 || t.Reviewer.Wants(run) }
	for done := 0; done < count; {
		if p.end.passed() {
			return logs, errTimeUp
		}
		undo := t.logging(ids)
		batch := runner.Batch{Options: options, Size: min(count-done, runsPerTurn(p.from.Parent)), Next: from(done, write), Keep: keep}
		results, ran, err := t.Runs.Run(batch)
		undo() // the review may move the tripwires
		for _, r := range results {
			logs[done+r.Index] = t.withJoints(t.withoutAddresses(t.checked(r.Log)))
		}
		if err == nil {
			err = t.admitNews(results)
		}
		if err != nil {
			return logs, err
		}
		done += max(ran, 1)
	}
	return logs, nil
}

// logOwn returns the log of the entry itself.
func (p prober) logOwn(ids []hooks.ComparisonID) ([]abi.Compare, error) {
	logs, err := p.run(ids, 1, func(buffer []byte, _ int) []byte { return mutate.Edit{}.Apply(buffer, p.from.Parent.Data) })
	return logs[0], err
}

// withoutAddresses makes all pointers alike that are tested for zero. Where a block lies says nothing of that.
func (t *Tools) withoutAddresses(log []abi.Compare) []abi.Compare {
	for i := range log {
		if c := &log[i]; t.siteOf(c).Kind == hooks.Zero && isAddress(binary.LittleEndian.Uint64(c.A[:])) {
			binary.LittleEndian.PutUint64(c.A[:], anAddress)
		}
	}
	return log
}

// jointWith returns the comparisons of a block that has several for equality, as where a compiler has inlined one of strings.
func (t *Tools) jointWith(id hooks.ComparisonID) []hooks.ComparisonID {
	all := t.Comparisons.In(t.Comparisons.At(id).Node)
	if len(all) < 2 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(all), func(other hooks.ComparisonID) bool { return !t.testsEquality(other) })
}

func (t *Tools) testsEquality(id hooks.ComparisonID) bool {
	c := t.Comparisons.At(id)
	return c.Kind == hooks.Compared && c.Hook.Kind == abi.HookCompare && !c.Ordered
}

// withJoints adds a record of strings for each visit to such a block, since it takes all of them to pass its branch.
func (t *Tools) withJoints(log []abi.Compare) []abi.Compare {
	for i, size := 0, len(log); i < size; {
		first, joint, parts := log[i], abi.Compare{Site: log[i].Site, Visit: log[i].Visit}, 0
		for ; i < size && log[i].Visit == first.Visit && t.siteOf(&log[i]).Node == t.siteOf(&first).Node; i++ {
			if c := &log[i]; t.testsEquality(idOf(c)) && int(joint.Length+c.Size) <= abi.OperandSize {
				copy(joint.A[joint.Length:], c.A[:c.Size])
				copy(joint.B[joint.Length:], c.B[:c.Size])
				joint.Length += c.Size
				parts++
			}
		}
		if parts > 1 {
			log = append(log, joint)
		}
	}
	return log
}

const anAddress = math.MaxUint32 + 1

func isAddress(value uint64) bool { return int64(value) >= anAddress }

// unlessTimeUp returns any other error.
func unlessTimeUp(err error) error {
	if errors.Is(err, errTimeUp) {
		return nil
	}
	return err
}

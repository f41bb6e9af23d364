package stage

import (
	"bytes"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

const (
	// loggingSlowness is how many times the usual timeout a logging run gets.
	loggingSlowness = 4
	// recordsPerSite is enough for most tables of keywords or formats, and keeps a hot loop from filling the log.
	recordsPerSite = 48
	widestNumber   = 8 // bytes
)

// comparisonsIn returns those comparisons of some blocks that are wanted.
func (t *Tools) comparisonsIn(blocks []cfg.Node, wanted func(hooks.ComparisonID) bool) []hooks.ComparisonID {
	var ids []hooks.ComparisonID
	for _, n := range blocks {
		for _, id := range t.Comparisons.In(n) {
			if wanted(id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// blocksAt returns those that an obstacle's counter stands for.
func (t *Tools) blocksAt(obstacle abi.Counter) []cfg.Node {
	return t.Cover.Blocks(abi.TraceOf(abi.NewHit(obstacle, 1)))
}

func (t *Tools) isCompared(id hooks.ComparisonID) bool {
	return t.Comparisons.At(id).Kind == hooks.Compared
}

// isOpen reports whether a comparison decides a branch that has a way which no run took.
func (t *Tools) isOpen(id hooks.ComparisonID) bool {
	return t.Comparisons.At(id).Kind.Decides() &&
		slices.ContainsFunc(t.Comparisons.Ways(id), func(n cfg.Node) bool { return !t.Cover.Covered(n) })
}

// logging has some comparisons log their operands, until undo is called.
func (t *Tools) logging(ids []hooks.ComparisonID) (undo func()) {
	comparisons := make([]*hooks.Comparison, len(ids))
	for i, id := range ids {
		comparisons[i] = t.Comparisons.At(id)
	}
	return t.Runs.Logging(comparisons)
}

// logOf runs an input while some comparisons are logging.
func (t *Tools) logOf(input []byte, arm uint32) ([]abi.Compare, error) {
	return t.logUpTo(recordsPerSite, input, arm)
}

func (t *Tools) logUpTo(perSite int, input []byte, arm uint32) ([]abi.Compare, error) {
	r, err := t.Runs.One(input, runner.Options{Arm: arm, Log: runner.Logging{PerSite: perSite}, Timeout: loggingSlowness * t.Runs.Limits.Run})
	if err != nil {
		return nil, err
	}
	return t.checked(r.Log), nil
}

// checked drops the records that make no sense. The program can write over the log.
func (t *Tools) checked(log []abi.Compare) []abi.Compare {
	return slices.DeleteFunc(log, func(c abi.Compare) bool {
		return !t.Comparisons.Has(idOf(&c)) || c.Size > widestNumber || c.Length > abi.OperandSize
	})
}

// logAt returns what some comparisons see in one run.
func (t *Tools) logAt(ids []hooks.ComparisonID, input []byte, arm uint32) ([]abi.Compare, error) {
	defer t.logging(ids)()
	return t.logOf(input, arm)
}

func idOf(c *abi.Compare) hooks.ComparisonID { return hooks.ComparisonID(c.Site) }

func (t *Tools) siteOf(c *abi.Compare) *hooks.Comparison { return t.Comparisons.At(idOf(c)) }

func ofNumbers(c *abi.Compare) bool { return c.Size > 0 }

// differ reports whether a record is of two numbers that are not equal.
func differ(c *abi.Compare) bool { return !bytes.Equal(c.A[:c.Size], c.B[:c.Size]) }

// operands takes one side of a comparison for what the input holds, and the other for what it should.
type operands struct{ have, want []byte }

// bothWays returns the first size bytes of a record's operands, either way round.
func bothWays(c *abi.Compare, size int) [2]operands {
	return [2]operands{{c.A[:size], c.B[:size]}, {c.B[:size], c.A[:size]}}
}

func union(a, b []hooks.ComparisonID) []hooks.ComparisonID {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

package display

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/run/control"
)

// IsAudit reports whether some targets are call sites.
func IsAudit(s *fuzzer.Status) bool {
	return slices.ContainsFunc(s.Targets, func(t fuzzer.TargetStatus) bool { return t.Call != nil })
}

// RiskOf is -1 for a target that is not reached.
func RiskOf(t fuzzer.TargetStatus) control.Risk {
	switch {
	case !t.Reached:
		return -1
	case t.Call == nil:
		return control.NoControl
	}
	return control.RiskOf(t.Callee, t.Arguments)
}

// WorstFirst returns the indexes of the targets: those that the input controls most, then the others that are reached,
// then the misses that inputs may still get to, the nearest first.
func WorstFirst(targets []fuzzer.TargetStatus) []int {
	order := make([]int, len(targets))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, k int) int {
		return cmp.Or(cmp.Compare(RiskOf(targets[k]), RiskOf(targets[i])), cmp.Compare(remoteness(targets[i]), remoteness(targets[k])))
	})
	return order
}

func remoteness(t fuzzer.TargetStatus) int64 {
	const hopeless = 1 << 32
	switch b := t.Blocked; {
	case b == nil:
		return 0
	case !hasWay(&b.Branch):
		return 2 * hopeless
	case b.CutOff:
		return hopeless + int64(b.Distance)
	default:
		return int64(b.Distance)
	}
}

// Control says in words what a reached call site's input controls.
func Control(c *fuzzer.Call) string {
	var words []string
	for _, a := range c.Arguments {
		words = append(words, fmt.Sprintf("%d (%s)", a.Number, a.Role))
	}
	if c.Controlled == nil {
		return "not tried yet"
	}
	return cmp.Or(strings.Join(words, ", "), "none")
}

// Audit returns the table of the call sites, with up to so many of those that are reached, and as many of the others.
func Audit(s *fuzzer.Status, most int) []string {
	const longestName = 40
	var hits, misses, warnings []string
	controlled := 0
	for _, i := range WorstFirst(s.Targets) {
		t := s.Targets[i]
		call := cmp.Or(t.Call, &fuzzer.Call{Controlled: []int{}})
		row := text.Safe(t.Name) + "\t" + text.Shorten(text.Safe(call.Function), longestName) + "\t"
		switch {
		case t.Reached:
			hits = append(hits, row+Control(call)+"\t"+text.Safe(t.Input))
			controlled += min(len(call.Controlled), 1)
		case t.Blocked != nil:
			misses = append(misses, row+text.Safe(Obstacle(&t.Blocked.Branch)+": "+t.Blocked.Advice))
		default:
			misses = append(misses, row+"there is no advice yet")
		}
		if call.Warning != "" {
			warnings = append(warnings, text.Safe("warning: "+t.Name+": "+call.Warning))
		}
	}
	summary := fmt.Sprintf("%d of %s reached; the input controls an argument at %d", len(hits), text.Count(len(s.Targets), "site"), controlled)
	return slices.Concat([]string{summary},
		table("reached\tin\tcontrolled arguments\tproof", hits, most), warnings, table("not reached\tin\twhy", misses, most))
}

func table(head string, rows []string, most int) []string {
	if len(rows) == 0 {
		return nil
	}
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.Join(append([]string{head}, rows[:min(len(rows), most)]...), "\n"))
	_ = w.Flush() // a builder takes all
	if len(rows) > most {
		fmt.Fprintf(&out, "and %s more\n", text.Number(len(rows)-most))
	}
	return strings.Split("\n"+strings.TrimSuffix(out.String(), "\n"), "\n")
}

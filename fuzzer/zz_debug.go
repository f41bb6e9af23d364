package fuzzer

import (
	"fmt"
	"os"
	"sort"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/queue"
	"github.com/sieverw/sieverw/fuzzer/internal/stage"
	"github.com/sieverw/sieverw/internal/base/knob"
)

func (s *search) dump() {
	if !knob.Debug {
		return
	}
	fmt.Fprintln(os.Stderr, "DBG times", stage.Times, "arm", s.schedule.Armings())
	fmt.Fprint(os.Stderr, "DBG finds ")
	for _, op := range []queue.Op{queue.Havoc, queue.Solve, queue.Infer, queue.Sweep, queue.Survey, queue.Trim, queue.Colour, queue.Focus, queue.Repair, queue.Strain} {
		fmt.Fprint(os.Stderr, op[3:], "=", s.queue.FindsBy(op), " ")
	}
	fmt.Fprintf(os.Stderr, "\nDBG near %q\nDBG tokens", s.dictionary.Near())
	for _, g := range s.mutator.Tokens {
		fmt.Fprint(os.Stderr, " ", len(g))
	}
	fmt.Fprintln(os.Stderr, " samples", len(s.mutator.Samples), "seed layout", s.queue.Entries[0].Layout)
	fmt.Fprintln(os.Stderr, "DBG leads", s.guide.Debug())
	es := append([]*queue.Entry{}, s.queue.Entries...)
	sort.Slice(es, func(i, j int) bool { return s.schedule.Spent(es[i]) > s.schedule.Spent(es[j]) })
	acc, wide := 0, 0
	for _, e := range es {
		if e.Accepted {
			acc++
		}
		if e.Wide {
			wide++
		}
	}
	fmt.Fprintln(os.Stderr, "DBG accepted", acc, "wide", wide, "of", len(es))
	for _, e := range es[:min(len(es), 6)] {
		fmt.Fprintf(os.Stderr, "DBG  %v #%d acc=%v len=%d %.60q\n", s.schedule.Spent(e).Round(time.Millisecond), e.Index, e.Accepted, len(e.Data), e.Data)
	}
}

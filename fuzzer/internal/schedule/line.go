package schedule

import (
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/queue"
)

// account is an entry's claim to time, and what it has had.
type account struct {
	entry  *queue.Entry
	weight float64
	spent  time.Duration
}

// due goes by the end of the next turn. The first turns of an entry that has run new code are short, and often lead to more.
func (a *account) due() float64 {
	next := TurnTime
	if len(a.entry.Fresh) > 0 {
		next = min(a.spent/2+leastCharge/2, TurnTime)
	}
	return float64(a.spent+next) / a.weight
}

// line is a heap of accounts, the most overdue first.
type line []*account

func (l line) Len() int           { return len(l) }
func (l line) Less(i, j int) bool { return l[i].due() < l[j].due() }
func (l line) Swap(i, j int)      { l[i], l[j] = l[j], l[i] }
func (l *line) Push(a any)        { *l = append(*l, a.(*account)) }

func (l *line) Pop() any {
	last := (*l)[len(*l)-1]
	*l = (*l)[:len(*l)-1]
	return last
}

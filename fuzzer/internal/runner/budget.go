package runner

import (
	"errors"
	"sync/atomic"
)

// ErrSpent says that the budget has no runs left.
var ErrSpent = errors.New("the budget of runs is spent")

// Budget hands out a campaign's runs to its workers. The zero Budget has no limit.
type Budget struct {
	limit   uint64
	claimed atomic.Uint64
	closed  atomic.Bool
}

// NewBudget returns a budget of limit runs, of which some are used already. A limit of zero is none.
func NewBudget(limit, used uint64) *Budget {
	b := &Budget{limit: limit}
	b.claimed.Store(min(used, limit))
	return b
}

// Used returns how much of a limited budget is gone.
func (b *Budget) Used() uint64 { return b.claimed.Load() }

// Close refuses all later runs.
func (b *Budget) Close() { b.closed.Store(true) }

// IsOpen reports whether there are runs left.
func (b *Budget) IsOpen() bool { return !b.closed.Load() && (b.limit == 0 || b.Used() < b.limit) }

// claim takes up to want runs.
func (b *Budget) claim(want int) (int, error) {
	if b.closed.Load() {
		return 0, ErrSpent
	}
	if b.limit == 0 {
		return want, nil
	}
	for {
		used := b.claimed.Load()
		if used >= b.limit {
			return 0, ErrSpent
		}
		if got := min(uint64(want), b.limit-used); b.claimed.CompareAndSwap(used, used+got) {
			return int(got), nil
		}
	}
}

// refund gives back runs that were claimed and not made.
func (b *Budget) refund(runs int) {
	if b.limit > 0 {
		b.claimed.Add(-uint64(runs))
	}
}

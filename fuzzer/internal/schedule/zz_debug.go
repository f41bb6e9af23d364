package schedule

import (
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/queue"
)

func (s *Schedule) Spent(e *queue.Entry) time.Duration { return s.accounts[e.Index].spent }
func (s *Schedule) Armings() any                       { return s.byArming }

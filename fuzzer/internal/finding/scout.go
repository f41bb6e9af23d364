package finding

import (
	"context"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/base/limited"
	"github.com/sieverw/sieverw/internal/run/trace"
)

const (
	maxScouted = 64 // inputs that wait in memory for a worker
	scoutPause = 20 * time.Millisecond
)

// Scout runs the backlog's entries in the original, beside the workers. That spares them
// the slow half of an audit, for the entries that simply exit. It decides nothing itself.
type Scout struct {
	Backlog *Backlog
	Judge   Judge
	Timeout time.Duration
	MaxLen  int
}

// Run works until ctx is done, or the judge is interrupted or fails. The workers then do the rest.
func (s Scout) Run(ctx context.Context) {
	for ctx.Err() == nil {
		busy, err := s.step()
		if err != nil {
			return
		}
		if !busy {
			select {
			case <-ctx.Done():
			case <-time.After(scoutPause):
			}
		}
	}
}

func (s Scout) step() (busy bool, err error) {
	if s.Backlog.height(scouted) >= maxScouted {
		return false, nil
	}
	file := s.Backlog.take(entries)
	if file == nil {
		return false, nil
	}
	input, unread := file.read(s.MaxLen)
	if unread != nil {
		s.Backlog.put(hard, file) // a worker tells of it
		return true, nil
	}
	ending, err := s.Judge.Glance(input, s.Timeout)
	if err != nil || ending != (trace.Ending{Exit: ending.Exit}) {
		s.Backlog.put(hard, file)
		return true, err
	}
	file.input, file.ending = input, &ending
	s.Backlog.put(scouted, file)
	return true, nil
}

// read returns the input as a campaign runs it.
func (file *unjudged) read(maxLen int) ([]byte, error) {
	if file.ending != nil {
		return file.input, nil
	}
	input, err := limited.ReadFile(file.path, corpus.MaxInput)
	return input[:min(len(input), maxLen)], err
}

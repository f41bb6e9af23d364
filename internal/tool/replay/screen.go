package replay

import (
	"context"
	"path/filepath"
	"runtime"
	"strconv"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sieverw/sieverw/internal/base/parallel"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// screen glances at many inputs, on several cores, and says for each whether it may be a crash.
func (s *Session) screen(ctx context.Context, paths []string) ([]bool, error) {
	suspect := make([]bool, len(paths))
	var next atomic.Int64
	work := func(ctx context.Context, scratch string) error {
		w, err := executor.NewWorkspace(s.how, scratch)
		if err != nil {
			return err
		}
		defer w.Remove()
		judge := trace.NewJudge(s.Program, w)
		defer judge.Close()
		defer context.AfterFunc(ctx, judge.Interrupt)()
		for {
			i := int(next.Add(1)) - 1
			if i >= len(paths) {
				return nil
			}
			input, err := ReadInput(paths[i])
			if err != nil {
				return err
			}
			ending, err := judge.Glance(input, s.Timeout)
			if err != nil {
				return err
			}
			suspect[i] = ending.Suspect
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for n := range s.judgesFor(len(paths)) {
		scratch := filepath.Join(s.scratch, strconv.Itoa(n))
		group.Go(func() error { return parallel.Catch(func() error { return work(ctx, scratch) }) })
	}
	return suspect, group.Wait()
}

func (s *Session) judgesFor(inputs int) int {
	const most = 16 // each takes one of a user's 128 inotify instances
	// Runs that share a file or a port would disturb each other.
	if len(s.how.Policy.Writable) > 0 || s.how.Policy.Network {
		return min(inputs, 1)
	}
	return min(inputs, runtime.GOMAXPROCS(0), most)
}

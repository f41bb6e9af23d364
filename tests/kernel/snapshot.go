package kernel

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/executor"
)

const (
	// channelOffset is where the channel lies in the executor's input area, past any input of ours.
	channelOffset = 1 << 20
	// rounds is how often each program runs under the snapshot. The first round meets pages and call sites that the
	// runtime has not seen, and the second meets them as other programs have left them.
	rounds = 2
)

// snapshotRun is a run of one of a session's programs, by its index.
type snapshotRun struct {
	program int
	transcript
}

// noProgram stands for the prelude alone, with the session's first input.
const noProgram = -1

// underSnapshot runs all of a session's programs, round after round, in one snapshot process.
func (w *world) underSnapshot(s *session) ([]snapshotRun, error) {
	workspace, paths, err := w.workspace(s)
	if err != nil {
		return nil, err
	}
	defer workspace.Remove()
	e, err := executor.New(executor.Config{
		Program:    w.interpreter(s).rewritten,
		Workspace:  workspace,
		Kind:       executor.Snapshot,
		MaxLen:     channelOffset + channelSize,
		FixedClock: s.fixedClock,
		KeepsLimit: true, NoKeys: s.noKeys,
	})
	if err != nil {
		return nil, err
	}
	defer e.Close()
	c := channelAt(e.Buffer()[channelOffset:e.MaxLen])
	c.load(0, s.prelude, paths)

	var neverRead *executor.StartError
	err = e.Start(s.first)
	switch {
	case errors.As(err, &neverRead):
		return []snapshotRun{{noProgram, transcript{records: c.reached(), end: unknownEnd}}}, nil
	case err != nil && strings.Contains(err.Error(), "snapshot cannot be exact"):
		refused := snapshotRun{noProgram, transcript{left: err.Error()}}
		return slices.Repeat([]snapshotRun{refused}, rounds*len(s.programs)), nil
	case err != nil:
		return nil, err
	}
	// The step at which the snapshot is taken has begun, and every run finishes it anew.
	atSnapshot := c.records
	var runs []snapshotRun
	for i := range rounds * len(s.programs) {
		index := i % len(s.programs)
		c.load(len(s.prelude), s.programs[index].steps, paths)
		c.records = atSnapshot
		t, err := runOnce(e, s.programs[index].input)
		if err != nil {
			return nil, err
		}
		t.records = c.reached()
		runs = append(runs, snapshotRun{index, t})
	}
	return runs, nil
}

// runOnce says how a run ends, or why the snapshot does not take it.
func runOnce(e *executor.Executor, input []byte) (transcript, error) {
	if kind, reason := e.Active(); kind != executor.Snapshot {
		return transcript{left: "no snapshot: " + reason}, nil
	}
	e.Add(input)
	runs, err := e.Run(executor.Options{Timeout: patience})
	if err != nil || len(runs) != 1 {
		return transcript{}, errors.Join(err, fmt.Errorf("one input gave %d runs", len(runs)))
	}
	run := &runs[0]
	if run.Facts&abi.FactIdle != 0 || run.Status == abi.StatusTimedOut {
		return transcript{left: "it waits for ever, and so would the kernel's run"}, nil
	}
	switch run.Status {
	case abi.StatusExited:
		return transcript{end: exitedWith(int(run.Code))}, nil
	case abi.StatusCrashed:
		return transcript{end: diedOf(int(run.Code))}, nil
	case abi.StatusUnsupported:
		return transcript{left: executor.Explain(run)}, nil
	}
	return transcript{end: fmt.Sprint("ends with status ", run.Status)}, nil
}

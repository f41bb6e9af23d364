package trace

import (
	"context"
	"errors"

	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// NeedsPipe reports whether a program ignores or refuses a file on standard input, but reads a pipe.
// For most programs it costs one start, up to the first read. What goes wrong is left for the real start to tell.
func NeedsPipe(ctx context.Context, p *program.Program, how executor.Invocation, input []byte) bool {
	if !how.UsesStdin() || how.Pipe || how.Channel.Extras() > 0 {
		return false
	}
	w, remove, err := fleetingWorkspace(how)
	if err != nil {
		return false
	}
	defer remove()
	j := NewJudge(p, w)
	defer j.Close()
	defer context.AfterFunc(ctx, j.Interrupt)()
	if len(input) == 0 {
		input = []byte("\n") // reading nothing is no event
	}
	needs, err := j.needsPipe(input)
	return needs && err == nil
}

func (j *Judge) needsPipe(input []byte) (bool, error) {
	build, err := j.firstBuild()
	if err != nil {
		return false, err
	}
	asked := request{build: build, input: input, untilTouch: true, files: j.files, exits: j.exits}
	fromFile, err := j.runner.run(asked)
	if err != nil || fromFile.touched || fromFile.TimedOut {
		return false, err
	}
	j.workspace.Pipe = true
	fromPipe, err := j.runner.run(asked)
	if err != nil || !fromPipe.touched {
		return false, err
	}
	// Only a tracer sees the program that maps a file, and falls back on reading for a pipe.
	j.workspace.Pipe = false
	asked.scrutiny = everyCall
	traced, err := j.runner.run(asked)
	if errors.Is(err, sandbox.ErrNotTraced) {
		return true, nil
	}
	return err == nil && !traced.mappedStdin, err
}

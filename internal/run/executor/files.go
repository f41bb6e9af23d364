package executor

import (
	"bytes"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/executor/internal/output"
)

// Output is what a run printed, and the files that it left in its scratch folder and in its /tmp.
type Output = output.Output

// File is one of those files.
type File = output.File

// Output returns that of a run of the last batch, and is valid until the next batch runs. It needs Config.KeepsOutput.
// It is the same whichever executor made the run.
func (e *Executor) Output(run *abi.Run) Output {
	start := min(int(run.OutputStart), len(e.outputs))
	o := output.Parse(e.outputs[start:min(start+int(run.OutputSize), len(e.outputs))])
	o.Cut = o.Cut || run.Facts&abi.FactOutputCut != 0
	if e.said != nil {
		o.Replies = e.said.Replies()
	}
	e.Workspace.dropInput(&o, e.Input(run))
	return o
}

func (w *Workspace) dropInput(o *Output, input []byte) {
	o.DropInput(w.inputInScratch(), w.MainPart(input))
}

// record writes down what a real process has printed into two files, and has left in the workspace.
func (w *Workspace) record(room []byte, printed *Streams) *output.Recorder {
	r := output.NewRecorder(room)
	for _, stream := range printed {
		r.AddStream(stream)
	}
	r.AddTree(w.Scratch, output.ScratchPrefix)
	r.AddTree(w.Temporary, output.TemporaryPrefix)
	return r
}

// Output returns that of a process which has just run an input here.
func (w *Workspace) Output(printed *Streams, input []byte) Output {
	if w.room == nil {
		w.room = make([]byte, abi.MaxOutput)
	}
	r := w.record(w.room, printed)
	o := output.Parse(bytes.Clone(w.room[:r.Size()]))
	o.Cut = o.Cut || r.IsCut()
	w.dropInput(&o, input)
	return o
}

// takeLeftovers does what the fork server has left to us of its last run's files.
func (e *Executor) takeLeftovers(last *abi.Run) error {
	if e.control.HasLeftovers == 0 && !e.KeepsOutput {
		return nil
	}
	if e.KeepsOutput {
		e.recordOutput(last)
	}
	defer e.Workspace.Hold()()
	return e.Workspace.Reset(nil)
}

// recordOutput does for a forked run what the runtime does for one from the snapshot.
func (e *Executor) recordOutput(run *abi.Run) {
	r := e.Workspace.record(e.outputs[:abi.MaxOutput], e.streams)
	run.OutputStart, run.OutputSize = 0, uint32(r.Size())
	run.Facts &^= abi.FactOutputCut
	if r.IsCut() {
		run.Facts |= abi.FactOutputCut
	}
}

// describeFiles tells the runtime which real files are special.
func (e *Executor) describeFiles() {
	places := e.Workspace.Policy.Places()
	e.setup.WritableCount = uint32(len(places)) // with too many, there is no snapshot
	for i, path := range places[:min(len(places), abi.MaxWritable)] {
		var info unix.Stat_t
		_ = unix.Stat(path, &info) // the sandbox says so if one is missing
		e.setup.Writable[i] = abi.Inode{Device: info.Dev, Number: info.Ino}
	}
	if e.streams == nil {
		return
	}
	for i, stream := range e.streams {
		var info unix.Stat_t
		_ = unix.Fstat(int(stream.Fd()), &info) // it is open
		e.setup.Streams[i] = abi.Inode{Device: info.Dev, Number: info.Ino}
	}
}

// Streams are the files that keep a real run's standard output and standard error. With nil, those are discarded.
type Streams [2]*os.File

// NewStreams returns two empty ones.
func NewStreams() (*Streams, error) {
	out, outErr := memoryFile(0)
	errs, errsErr := memoryFile(0)
	s := &Streams{out, errs}
	if err := errors.Join(outErr, errsErr); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Streams) standardFiles(null *os.File) []*os.File {
	if s == nil {
		return []*os.File{null, null, null}
	}
	return []*os.File{null, s[0], s[1]}
}

// rewind empties the files. Every run shares their offsets and flags with us.
func (s *Streams) rewind() {
	if s == nil {
		return
	}
	for _, file := range s { // none of this fails on a file in memory
		_ = file.Truncate(0)
		_, _ = file.Seek(0, io.SeekStart)
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETFL, 0)
	}
}

// Close frees them.
func (s *Streams) Close() {
	if s == nil {
		return
	}
	for _, file := range s {
		_ = file.Close()
	}
}

package kernel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// patience is far more than any generated program needs, also on a busy machine.
const patience = 20 * time.Second

// oracle runs a session's programs on the real kernel, contained as an executor's are.
type oracle struct {
	session           *session
	workspace         *executor.Workspace
	paths             *strings.Replacer
	channel           *channel
	requests, replies *os.File
}

// withOracle starts the interpreter as it was built, and ends it when use returns.
func (w *world) withOracle(s *session, use func(*oracle) error) error {
	workspace, paths, err := w.workspace(s)
	if err != nil {
		return err
	}
	defer workspace.Remove()
	file, memory, err := sharedMemory()
	if err != nil {
		return err
	}
	defer file.Close()
	defer func() { _ = unix.Munmap(memory) }()
	theirRequests, requests, requestErr := os.Pipe()
	replies, theirReplies, replyErr := os.Pipe()
	for _, end := range []*os.File{theirRequests, requests, replies, theirReplies} {
		defer end.Close()
	}
	if err := errors.Join(requestErr, replyErr); err != nil {
		return err
	}

	process := workspace.Process(w.interpreter(s).original)
	process.Args = []string{"interpreter", "kernel"}
	if s.stdin {
		process.Args = append(process.Args, workspace.Input)
	}
	process.Files = []*os.File{os.Stderr, os.Stderr, os.Stderr, file, theirRequests, theirReplies}
	o := &oracle{s, workspace, paths, channelAt(memory), requests, replies}
	o.channel.load(0, s.prelude, paths)
	return sandbox.Run(process, workspace.Policy, func(pid int) error {
		// This thread is contained too, and could not prepare the scratch folder.
		result := make(chan error)
		go func() { result <- use(o) }()
		err := <-result
		_ = syscall.Kill(pid, syscall.SIGKILL) // it has not been reaped, so the id is still its own
		_, _ = syscall.Wait4(pid, nil, 0, nil)
		return err
	})
}

func sharedMemory() (*os.File, []byte, error) {
	fd, err := unix.MemfdCreate("channel", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, nil, err
	}
	file := os.NewFile(uintptr(fd), "channel")
	if err := file.Truncate(int64(channelSize)); err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	memory, err := unix.Mmap(fd, 0, channelSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, memory, nil
}

func (o *oracle) run(p program) (transcript, error) {
	if err := o.workspace.Reset(p.input); err != nil {
		return transcript{}, err
	}
	o.channel.load(len(o.session.prelude), p.steps, o.paths)
	clear(o.channel.records[:])
	var status syscall.WaitStatus
	_, requestErr := o.requests.Write([]byte{0})
	deadlineErr := o.replies.SetReadDeadline(time.Now().Add(patience))
	replyErr := binary.Read(o.replies, binary.LittleEndian, &status)
	if err := errors.Join(requestErr, deadlineErr, replyErr); err != nil {
		return transcript{}, fmt.Errorf("the original did not finish step %d: %w", len(o.channel.reached()), err)
	}
	if status.Signaled() {
		return transcript{records: o.channel.reached(), end: diedOf(int(status.Signal()))}, nil
	}
	return transcript{records: o.channel.reached(), end: exitedWith(status.ExitStatus())}, nil
}

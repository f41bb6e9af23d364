package trace

import (
	"bytes"
	"io"
	"os"
	"time"

	"github.com/sieverw/sieverw/internal/run/executor"
)

// maxStderr is how much of the end of standard error is kept. A sanitizer's report with three deep stacks fits.
const maxStderr = 64 << 10

// streams are the standard files of one run.
type streams struct {
	files        []*os.File
	input        *os.File // nil unless the input is standard input
	feed         *feed    // nil unless that is a pipe
	said, stderr *os.File // the ends of a pipe, or nil
	tail         chan string
}

func (r *runner) openStreams(asked request) (_ *streams, err error) {
	s := &streams{files: []*os.File{r.null, r.null, r.null}}
	if r.workspace.UsesStdin {
		if err := s.openInput(r.workspace, asked.input); err != nil {
			return nil, err
		}
		s.files[0] = s.input
	}
	if asked.printed != nil {
		copy(s.files[1:], asked.printed[:])
	}
	if asked.scrutiny == unheard {
		return s, nil
	}
	s.said, s.stderr, err = os.Pipe()
	if err != nil {
		s.close()
		return nil, err
	}
	s.files[2] = s.stderr
	if asked.loader != "" {
		s.files[1] = s.stderr
	}
	s.tail = make(chan string, 1)
	go func() { s.tail <- readTail(s.said) }()
	return s, nil
}

func (s *streams) openInput(w *executor.Workspace, input []byte) (err error) {
	if !w.Pipe {
		s.input, err = os.Open(w.InputFile)
		return err
	}
	s.feed, err = newFeed(w.MainPart(input))
	if err == nil {
		s.input = s.feed.out
	}
	return err
}

// close returns the end of what the run wrote to standard error.
func (s *streams) close() string {
	const patience = time.Second // in case a stray process holds the pipe
	if s.input != nil {
		_ = s.input.Close()
	}
	if s.feed != nil {
		s.feed.closeIn()
	}
	if s.tail == nil {
		return ""
	}
	defer s.said.Close()
	_ = s.stderr.Close()
	_ = s.said.SetReadDeadline(time.Now().Add(patience))
	return <-s.tail
}

func readTail(r io.Reader) string {
	var tail []byte
	chunk := make([]byte, maxStderr)
	for {
		n, err := r.Read(chunk)
		tail = append(tail, chunk[:n]...)
		if err != nil {
			return string(tail[max(len(tail)-maxStderr, 0):])
		}
		if len(tail) > 2*maxStderr {
			tail = bytes.Clone(tail[len(tail)-maxStderr:])
		}
	}
}

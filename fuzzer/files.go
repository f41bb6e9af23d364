package fuzzer

import (
	"sync/atomic"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/base/parallel"
)

// maxUnwritten is how many files may wait. Beyond it, the search waits for the disk.
const maxUnwritten = 256

// queueFiles is one worker's way to the queue on disk. It writes behind the search, in order,
// unless the campaign must repeat: the audit sees an entry only once that has a file.
type queueFiles struct {
	campaign *campaign
	waiting  chan func() error // nil if it writes at once
	done     chan struct{}
	failure  atomic.Pointer[error]
}

func newQueueFiles(c *campaign) *queueFiles {
	q := &queueFiles{campaign: c}
	if !c.options.repeats() {
		q.waiting, q.done = make(chan func() error, maxUnwritten), make(chan struct{})
		go q.serve()
	}
	return q
}

// Add implements review.Files.
func (q *queueFiles) Add(description string, data []byte) (string, error) {
	name := q.campaign.folder.inputs.Name(corpus.Queued, q.campaign.dated(description))
	return name, q.Replace(name, data)
}

// Replace implements review.Files. The judge is to see what the file now holds.
func (q *queueFiles) Replace(name string, data []byte) error {
	c := q.campaign
	return q.do(func() error {
		err := c.folder.inputs.Replace(corpus.Queued, name, c.subject.form.Stored(data))
		if err == nil {
			c.backlog.AddEntry(c.folder.entryPath(name), corpus.ID(name))
		}
		return err
	})
}

// do returns the error of this write or of an earlier one.
func (q *queueFiles) do(write func() error) error {
	if q.waiting == nil {
		return write()
	}
	q.waiting <- write
	return q.err()
}

func (q *queueFiles) serve() {
	defer close(q.done)
	for write := range q.waiting {
		if err := parallel.Catch(write); err != nil {
			q.failure.CompareAndSwap(nil, &err)
		}
	}
}

func (q *queueFiles) err() error {
	if failure := q.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// flush waits until all is written. From then on it writes at once.
func (q *queueFiles) flush() error {
	if q.waiting != nil {
		close(q.waiting)
		<-q.done
		q.waiting = nil
	}
	return q.err()
}

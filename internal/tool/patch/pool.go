package patch

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/sieverw/sieverw/fuzzer"
)

// pool has a comparer for each worker.
type pool struct {
	idle    chan *comparer
	timeout atomic.Int64 // of a run from the snapshot
	isFixed bool         // the user has given that
}

func newPool(j *job, b *book) (*pool, error) {
	const firstTimeout = time.Second // until a campaign has worked one out
	p := &pool{idle: make(chan *comparer, max(j.Fuzz.Workers, 1)), isFixed: j.Fuzz.Timeout > 0}
	p.timeout.Store(int64(cmp.Or(j.Fuzz.Timeout, firstTimeout)))
	for worker := range cap(p.idle) {
		c, err := newComparer(j, b, worker, cmp.Or(j.Fuzz.MaxLen, fuzzer.DefaultMaxLen))
		if err != nil {
			p.close()
			return nil, err
		}
		p.idle <- c
	}
	return p, nil
}

func (p *pool) close() {
	for len(p.idle) > 0 {
		(<-p.idle).close()
	}
}

func (p *pool) setTimeout(timeout time.Duration) {
	if timeout > 0 && !p.isFixed {
		p.timeout.Store(int64(timeout))
	}
}

// use lends a comparer. Once ctx has ended, what that cuts short is no error.
func (p *pool) use(ctx context.Context, work func(*comparer) error) error {
	c := <-p.idle
	defer func() { p.idle <- c }()
	c.timeout = time.Duration(p.timeout.Load())
	if err := work(c); ctx.Err() == nil {
		return err
	}
	return nil
}

func (p *pool) compare(ctx context.Context, inputs [][]byte) error {
	return p.use(ctx, func(c *comparer) error { return c.compare(ctx, inputs) })
}

// judge is for an input that is known to crash an original.
func (p *pool) judge(ctx context.Context, input []byte) error {
	return p.use(ctx, func(c *comparer) error {
		_, err := c.examineCrash(ctx, input)
		return err
	})
}

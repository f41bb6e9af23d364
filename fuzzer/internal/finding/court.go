package finding

import (
	"errors"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/base/parallel"
	"github.com/sieverw/sieverw/internal/run/executor"
)

// Checker repeats an input that has run before. See runner.Meter.
type Checker interface {
	Check(input []byte, o runner.Options) (*runner.Result, error)
}

// Room is where the runs of a trial are made.
type Room struct {
	Runs  Checker
	Judge Judge
}

// runFresh repeats an input in a new process, with no tripwires.
func (at Room) runFresh(r *runner.Result, timeout time.Duration) (*runner.Result, error) {
	return at.Runs.Check(r.Input, freshly(r, timeout))
}

func freshly(r *runner.Result, timeout time.Duration) runner.Options {
	return runner.Options{From: r.From, Fresh: true, Trace: true, Timeout: timeout + r.Skipped(), Slept: r.Skipped()}
}

// Annex opens a room that the search does not use. It is called once, on another goroutine than the worker's.
type Annex func() (Room, error)

// A hearing makes the runs of a trial, which may take long. It may be on any goroutine, so it changes nothing.
// Its verdict acts on what they showed, on the worker's.
type (
	hearing func(Room) verdict
	verdict func() error
)

func failed(err error) verdict { return func() error { return err } }

// court holds one hearing at a time: beside the search if it has an annex, and otherwise at once, in the worker's room.
type court struct {
	own     Room
	annex   Annex
	room    *Room // of the annex, once it is open
	session *session
}

// session is a hearing that goes on beside the search.
type session struct {
	hearing hearing
	time    *allowance
	over    chan struct{}
	// These are set when it is over.
	room    *Room
	took    time.Duration
	verdict verdict
	err     error
}

func (c *court) isFree() bool { return c.session == nil }

// hear begins a hearing, whose time counts against an allowance. The court must be free.
func (c *court) hear(h hearing, time *allowance) error {
	if c.annex == nil {
		defer time.start()()
		return h(c.own)()
	}
	s := &session{hearing: h, time: time, over: make(chan struct{}), room: c.room}
	c.session = s
	go s.hold(c.annex)
	return nil
}

func (s *session) hold(open Annex) {
	defer close(s.over)
	s.err = parallel.Catch(func() error {
		if s.room == nil {
			room, err := open()
			if err != nil {
				return err
			}
			s.room = &room
		}
		began := time.Now()
		s.verdict = s.hearing(*s.room)
		s.took = time.Since(began)
		return nil
	})
}

// collect acts on the hearing in progress, if that is over within a time.
func (c *court) collect(within time.Duration) error {
	if c.session == nil || !c.session.endsWithin(within) {
		return nil
	}
	s := c.session
	c.session, c.room = nil, s.room
	s.time.charge(s.took)
	switch {
	case s.err == nil:
		return s.verdict()
	case s.room == nil && !errors.Is(s.err, executor.ErrInterrupted): // the program may not run twice at once
		c.annex = nil
		return s.hearing(c.own)()
	}
	return s.err
}

// forEver is longer than any hearing.
const forEver = time.Duration(1<<63 - 1)

func (s *session) endsWithin(limit time.Duration) bool {
	select {
	case <-s.over:
		return true
	default:
	}
	if limit == 0 {
		return false
	}
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-s.over:
		return true
	case <-timer.C:
		return false
	}
}

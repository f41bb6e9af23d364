package patch

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/tool/patch/internal/behaviour"
)

// twin is a second process of the old build. What differs between it and the first, such as a process id, is noise.
const twin = 2

// comparer runs inputs in both builds, from their snapshots. One goroutine uses it at a time.
type comparer struct {
	book     *book
	sides    [2]*side
	stations [3]*station
	form     channel.Form
	timeout  time.Duration
	patience time.Duration // for a run of an original

	isStarted bool
	isNoisy   bool // so every input needs the twin
}

func newComparer(j *job, b *book, worker, maxLen int) (_ *comparer, err error) {
	c := &comparer{book: b, sides: j.sides, form: j.subjects[current].Campaign.Invocation.Form(maxLen)}
	for i := range c.stations {
		subject := j.subjects[i%twin]
		how := subject.Campaign.Invocation
		how.Name = j.subjects[current].Campaign.Invocation.Name // programs print that
		scratch := filepath.Join(j.Fuzz.Folder, buildsDir, fmt.Sprintf(".scratch%d.%d", worker, i))
		c.stations[i], err = openStation(subject, how, scratch, maxLen)
		if err != nil {
			c.close()
			return nil, err
		}
		c.stations[i].changes = b.changesOf(i % twin)
		c.patience = max(c.patience, time.Duration(subject.Campaign.Timeout*float64(time.Second)))
	}
	return c, nil
}

func (c *comparer) close() {
	for _, s := range c.stations {
		s.close()
	}
}

func (c *comparer) start(input []byte) error {
	for i := 0; i < len(c.stations) && !c.isStarted; i++ {
		if err := c.stations[i].start(input, c.sides[i%twin]); err != nil {
			return fmt.Errorf("the %s build: %w", sideNames[i%twin], err)
		}
	}
	c.isStarted = true
	return nil
}

// suspicion is how two runs from the snapshots differ.
type suspicion struct {
	kind    Kind // or ""
	places  [2][4]uint64
	reached []int // changes, in either build
	isSlow  bool  // one of them timed out
}

// look returns the suspicions of the first few inputs, at least one.
func (c *comparer) look(inputs [][]byte, withTwin bool) ([]suspicion, error) {
	if err := c.start(inputs[0]); err != nil {
		return nil, err
	}
	var sights [3][]sight
	for i, s := range c.stations {
		if i == twin && !withTwin {
			break
		}
		var err error
		sights[i], err = s.run(inputs, c.timeout)
		if err != nil {
			return nil, err
		}
		inputs = inputs[:len(sights[i])]
	}
	all := make([]suspicion, len(inputs))
	for i := range all {
		before := []*sight{&sights[old][i]}
		if withTwin {
			before = append(before, &sights[twin][i])
		}
		all[i] = c.suspect(before, &sights[current][i])
	}
	return all, nil
}

// suspect takes one or two runs of the old build.
func (c *comparer) suspect(before []*sight, is *sight) (s suspicion) {
	was, again := before[0], before[len(before)-1]
	s.reached = slices.Concat(was.reached, is.reached)
	slices.Sort(s.reached)
	s.reached = slices.Compact(s.reached)
	wasSlow, isSlow := was.Status == abi.StatusTimedOut, is.Status == abi.StatusTimedOut
	s.isSlow = wasSlow || isSlow
	switch {
	case was.mayBeACrash || is.mayBeACrash:
		s.kind, s.places = crashKind(was.mayBeACrash, is.mayBeACrash), [2][4]uint64{was.Places, is.Places}
	case wasSlow != isSlow:
		s.kind = Hang
	case s.isSlow || was.Status != again.Status || was.Code != again.Code:
	case was.Status != is.Status || was.Code != is.Code:
		s.kind = Status
	case was.output.Equal(is.output):
	case c.book.mismatch([]behaviour.Output{was.output, again.output}, []behaviour.Output{is.output}) != nil:
		s.kind = Output
	default:
		c.isNoisy = c.isNoisy || !was.output.Equal(again.output)
	}
	return s
}

func crashKind(inOld, inNew bool) Kind {
	switch {
	case inOld && inNew:
		return Still
	case inOld:
		return Fixed
	}
	return New
}

// compare runs each input in both builds, and examines those that are worth it.
func (c *comparer) compare(ctx context.Context, inputs [][]byte) error {
	for size := len(inputs); len(inputs) > 0 && ctx.Err() == nil; {
		all, err := c.look(inputs[:min(size, len(inputs))], c.isNoisy)
		if err != nil {
			return err
		}
		for _, i := range c.book.count(all) {
			if err := c.examine(ctx, inputs[i]); err != nil {
				return err
			}
		}
		// What comes after a timeout or a forked run is run in vain, so where those are common, batches are short.
		inputs, size = inputs[len(all):], 2*len(all)
	}
	return nil
}

func (c *comparer) lookAt(input []byte) (suspicion, error) {
	all, err := c.look([][]byte{input}, true)
	if err != nil {
		return suspicion{}, err
	}
	return all[0], nil
}

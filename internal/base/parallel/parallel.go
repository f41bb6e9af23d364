// Package parallel spreads independent pieces of work over the processors, and carries a panic from one goroutine to another.
package parallel

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// Panic is a panic that was caught, with the stack on which it happened.
type Panic struct {
	Cause any
	Stack []byte
}

func (p *Panic) Error() string { return fmt.Sprintf("internal error: %v\n\n%s", p.Cause, p.Stack) }

// Catch calls work, and returns a panic in it as a *Panic.
// A goroutine that lets a panic go would end the process before the others could save their work.
func Catch(work func() error) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *Panic:
			err = cause // it came from another goroutine, whose stack is the one that matters
		default:
			err = &Panic{cause, debug.Stack()}
		}
	}()
	return work()
}

// Each calls work for every index below n. Each goroutine has a scratch value of its own.
// A panic is passed on to the caller as a *Panic, so that the caller can clean up.
func Each[Scratch any](n int, work func(scratch *Scratch, index int)) {
	var next atomic.Int64
	take := func() int { return int(next.Add(1) - 1) }
	failures := make([]error, min(runtime.GOMAXPROCS(0), n))
	var group sync.WaitGroup
	for goroutine := range failures {
		group.Go(func() {
			failures[goroutine] = Catch(func() error {
				var scratch Scratch
				for i := take(); i < n; i = take() {
					work(&scratch, i)
				}
				return nil
			})
		})
	}
	group.Wait()
	for _, failure := range failures {
		if failure != nil {
			panic(failure)
		}
	}
}

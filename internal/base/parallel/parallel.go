// Package parallel spreads independent pieces of work over the processors.
package parallel

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// Each calls work for every index below n. Each goroutine has a scratch value of its own.
// A panic is passed on to the caller, who can then clean up.
func Each[Scratch any](n int, work func(scratch *Scratch, index int)) {
	var next atomic.Int64
	var panicked atomic.Value
	var group sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), n) {
		group.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					panicked.CompareAndSwap(nil, fmt.Sprintf("%v\n%s", cause, debug.Stack()))
				}
			}()
			var scratch Scratch
			for i := int(next.Add(1) - 1); i < n; i = int(next.Add(1) - 1) {
				work(&scratch, i)
			}
		})
	}
	if group.Wait(); panicked.Load() != nil {
		panic(panicked.Load())
	}
}

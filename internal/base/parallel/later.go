package parallel

import "sync"

// Later starts some work beside the caller, and returns a function that waits for its result.
// A panic in the work is passed on to whoever waits.
func Later[T any](work func() T) func() T {
	var result T
	done := make(chan error, 1)
	go func() {
		done <- Catch(func() error {
			result = work()
			return nil
		})
	}()
	return sync.OnceValue(func() T {
		if failure := <-done; failure != nil {
			panic(failure)
		}
		return result
	})
}

package parallel

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestEachIndexIsTakenOnce(t *testing.T) {
	for _, n := range []int{0, 1, 1000} {
		calls := make([]int, n)
		Each(n, func(_ *struct{}, i int) { calls[i]++ })
		if !slices.Equal(calls, slices.Repeat([]int{1}, n)) {
			t.Errorf("the calls for %d indexes were %v", n, calls)
		}
	}
}

func faultyStep(_ *struct{}, i int) {
	if i == 7 {
		panic("seven")
	}
}

func TestPanicKeepsItsOwnStack(t *testing.T) {
	err := Catch(func() error {
		Each(2, func(*struct{}, int) { Each(10, faultyStep) })
		return nil
	})
	caught, ok := errors.AsType[*Panic](err)
	if !ok || caught.Cause != "seven" || !strings.Contains(string(caught.Stack), "faultyStep") {
		t.Errorf("caught %v", err)
	}
	if err := Catch(func() error { return io.EOF }); !errors.Is(err, io.EOF) {
		t.Errorf("an error became %v", err)
	}
}

package pointers

import (
	"flag"
	"testing"

	"pgregory.net/rapid"
)

func (v value) mayBe(number uint64) bool {
	switch offset := number - v.low; {
	case !v.isNumber():
		return true
	case v.step == 0:
		return offset == 0
	default:
		return offset <= v.high-v.low && offset%v.step == 0
	}
}

func TestAnIndexKeepsEveryNumberThatItMayBe(t *testing.T) {
	for name, setting := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, setting); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		high := rapid.Uint64Range(0, 300).Draw(t, "high")
		v, number := upTo(high), rapid.Uint64Range(0, high).Draw(t, "number")
		for range rapid.IntRange(1, 4).Draw(t, "steps") {
			other := rapid.Uint64Range(0, 70).Draw(t, "other")
			switch rapid.IntRange(0, 3).Draw(t, "operation") {
			case 0:
				v, number = v.plus(exactly(other)), number+other
			case 1:
				v, number = v.plus(upTo(other)), number+other/2
			case 2:
				v, number = v.times(other), number*other
			default:
				v, number = v.cutTo(8), number&0xff
			}
			if !v.mayBe(number) {
				t.Fatalf("%+v leaves out %d", v, number)
			}
		}
	})
}

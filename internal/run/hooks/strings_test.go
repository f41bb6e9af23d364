package hooks

import (
	"testing"

	"github.com/sieverw/sieverw/internal/amd64/x86"
	"github.com/sieverw/sieverw/trampolines"
)

func TestTheOtherStringOfAMemberIsWhereItsSignatureSays(t *testing.T) {
	const class = "_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE"
	for name, want := range map[string]trampolines.Argument{
		class + "7compareEPKc": pointerIn(x86.RSI), class + "7compareERKS4_": textOf(x86.RSI), class + "7compareEmmPKc": pointerIn(x86.RCX),
		class + "7compareEmmRKS4_": textOf(x86.RCX), class + "4findEPKcmm": pointerIn(x86.RSI), "_ZNKSs7compareERKSs": textOf(x86.RSI),
		class + "4findEcm": {}, "strcmp": {},
	} {
		if got, ok := memberOfString(name); got != want || ok != (want != trampolines.Argument{}) {
			t.Errorf("%s: got %+v, %v", name, got, ok)
		}
	}
}

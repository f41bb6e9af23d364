package tests

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/internal/binary/program"
)

func TestPointersInFields(t *testing.T) {
	for _, compiler := range []string{"gcc -O0", "gcc -O2", "gcc -O2 -fno-pie -no-pie", "gcc -O2 -fPIC -shared",
		"clang -O2"} {
		need(t, strings.Fields(compiler)[0])
		b := newBench(t)
		b.sh("%s -w $DATA/programs/handlers.c -o program", compiler)
		m, err := program.Lift(b.path("program"))
		b.check(err)
		var found []string
		for _, field := range m.Fields() {
			found = append(found, fmt.Sprintf("%s %d %#x", m.FunctionName(m.Blocks[field.Block].Func), field.Offset,
				field.Stored))
		}
		addrs := b.symbols("program")
		for _, want := range []string{"install 40 " + addrs["on_start"], "install 48 " + addrs["on_end"],
			"call_start 40 0x0", "call_end 48 0x0"} {
			if !slices.Contains(found, want) {
				t.Errorf("%s: want %s in %q", compiler, want, found)
			}
		}
	}
}

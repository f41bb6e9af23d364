package tests

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/tool/replay"
)

// A probe skips a caller that it knows. With more functions than a stub has callbacks,
// and more code than the table of callers has ways, it must still not take one pair for another.
// The pairs are also more than the runtime's set of logged edges holds.
func TestEveryCallerOfEveryPointerIsLogged(t *testing.T) {
	t.Parallel()
	const functions, sites, sorts = abi.MaxCallbacks + 8, 200, 3
	var table, calls strings.Builder
	source := "#include <stdlib.h>\nvolatile int sink;\n"
	for f := range functions {
		source += fmt.Sprintf("int f%d() { sink += %[1]d; return 0; }\n", f)
		fmt.Fprintf(&table, "f%d, ", f)
	}
	for range sites {
		fmt.Fprintf(&calls, "EACH(%d) table[i %% %[1]d]();\n", functions)
	}
	// Two comparators that share a callback take turns under each call of qsort.
	for range sorts {
		fmt.Fprintf(&calls, "EACH(%d) qsort(three, 3, 1, table[i / 2 %% 8 + i %% 2 * %d]);\n", 16, abi.MaxCallbacks)
	}
	b := newBench(t)
	b.write("program.c", source+"int (*volatile table[])() = {"+table.String()+"};\n"+
		"#define EACH(n) for (volatile int i = 0; i < 2 * n; i++)\n"+
		"int main() { char three[3]; read(0, three, 3);\n"+calls.String()+"}\n")
	b.sh("gcc -O1 -w program.c -o program; sieverw rewrite program; ./program.sieve")
	p, err := program.Open(b.path("program.sieve"))
	b.check(err)
	s, err := replay.Start(p, executor.Invocation{Name: "program"}, nil, 10*time.Second)
	b.check(err)
	defer s.Close()
	_, err = s.Observe(nil, false)
	b.check(err)
	logged := map[cfg.EdgeKind]int{}
	seen, ours := map[cfg.Edge]bool{}, regexp.MustCompile(`^f\d+`)
	for _, edge := range s.Executor.Edges() {
		if !seen[edge] && ours.MatchString(p.Label(edge.Callee)) {
			logged[edge.Kind]++
		}
		seen[edge] = true
	}
	if logged[cfg.Indirect] != sites*functions || logged[cfg.Callback] != sorts*16 {
		t.Errorf("logged %v; want %d calls and %d callbacks", logged, sites*functions, sorts*16)
	}
}

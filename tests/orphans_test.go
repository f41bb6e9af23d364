package tests

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestNoRunOutlivesAKilledFuzzer(t *testing.T) {
	b := newBench(t)
	b.sh("gcc -O2 -w $DATA/programs/escapes.c -o program; sieverw rewrite program")
	for _, way := range []string{"detaches", "changes-user"} {
		if way == "changes-user" && os.Geteuid() != 0 {
			continue
		}
		c := b.start(sieverw, "fuzz", "-o", way, "--timeout=200ms", "program.sieve", way, "@@")
		b.eventually("a run is under way", func() bool { return b.status(way).Runs > 0 || len(b.processes()) > 3 })
		b.check(c.Process.Kill())
		_ = c.Wait()
		b.noProcessIsLeft()
	}
}

// processes lists those whose working folder lies in the bench.
func (b *bench) processes() []string {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	return slices.DeleteFunc(links, func(link string) bool {
		folder, _ := os.Readlink(link)
		return !strings.HasPrefix(folder, b.dir)
	})
}

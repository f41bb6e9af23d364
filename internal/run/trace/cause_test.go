package trace

import (
	"strings"
	"testing"

	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/rewriter"
)

// expectGroups wants each letter to start crashes of one cause, of its own, whatever byte follows.
// kinds gives the letters of each kind of crash, and under "" those that are none.
func (c *court) expectGroups(j *Judge, kinds map[string]string) map[rune]*Crash {
	c.Helper()
	firsts, letterOf := map[rune]*Crash{}, map[string]rune{}
	for kind, letters := range kinds {
		for _, letter := range letters {
			for _, variant := range []string{"@", "G", "\x7f"} {
				input := string(letter) + variant
				crash, outcome := c.try(j, input)
				ending, err := j.Glance([]byte(input), patience)
				c.check(err)
				switch {
				case kind == "" && crash == nil:
					continue
				case crash == nil || crash.Kind != kind || !ending.Suspect:
					c.Fatalf("%q: want %q, got %+v, %+v, and at a glance %+v", input, kind, crash, outcome, ending)
				case firsts[letter] == nil:
					firsts[letter] = crash
				case crash.Cause() != firsts[letter].Cause():
					c.Errorf("%q has a second cause:\n%v\n%v", input, firsts[letter].Stack, crash.Stack)
				}
				if other, ok := letterOf[crash.Cause()]; ok && other != letter {
					c.Errorf("%q has the cause of %q: %v", input, other, crash.Stack)
				}
				letterOf[crash.Cause()] = letter
			}
		}
	}
	return firsts
}

func TestOneCauseOneGroup(t *testing.T) {
	for _, compiler := range []string{"gcc -O0", "gcc -O2", "gcc -O2 -static", "clang -O2"} {
		t.Run(compiler, func(t *testing.T) {
			c := newCourt(t, strings.Fields(compiler)[0])
			c.sh(compiler + " -w -s -fstack-protector-strong -U_FORTIFY_SOURCE $DATA/causes.c -o program")
			j := c.judge(c.rewrite(rewriter.Options{}), executor.Invocation{CrashExits: []int{42}})
			crashes := c.expectGroups(j, map[string]string{
				"SIGABRT": "abcdefghino", "stack-overflow": "jklm", "exit-42": "pq", "SIGSEGV": "r", "": "z",
			})
			if far, _ := c.try(j, "n@far"); far == nil || far.Kind != "SIGSEGV" || far.Cause() != crashes['n'].Cause() {
				t.Errorf("an overflow that leaves the stack is not the canary's cause: %+v", far)
			}
			if title := crashes['a'].Title(); title == crashes['b'].Title() {
				t.Errorf("two checks have the title %q", title)
			}
		})
	}
}

func TestRustPanics(t *testing.T) {
	for strategy, harmless := range map[string]string{"unwind": "yz", "abort": "y"} {
		c := newCourt(t, "rustc")
		c.sh("rustc -O -C strip=symbols -C panic=" + strategy + " $DATA/panics.rs -o program")
		crashes := c.expectGroups(c.judge(c.rewrite(rewriter.Options{}), executor.Invocation{}),
			map[string]string{"panic": "abc", "stack-overflow": "d", "": harmless})
		if b := crashes['b']; !strings.HasSuffix(b.Title(), "panics.rs:7:17") || b.Message != "no such field: 64" || len(b.Stack) == 0 {
			t.Errorf("%s: %+v", strategy, b)
		}
	}
}

func TestFaultsThatPascalTurnsIntoExits(t *testing.T) {
	for _, flags := range []string{"", "-dEXCEPTIONS"} {
		c := newCourt(t, "fpc")
		c.sh("fpc " + flags + " -FE. -oprogram $DATA/faults.pas")
		c.expectGroups(c.judge(c.rewrite(rewriter.Options{}), executor.Invocation{}), map[string]string{"SIGSEGV": "ab", "": "yz"})
	}
}

func TestSanitizerReports(t *testing.T) {
	for _, compiler := range []string{"gcc", "clang"} {
		t.Run(compiler, func(t *testing.T) {
			c := newCourt(t, compiler)
			c.sh(compiler + " -w -s -fsanitize=address,signed-integer-overflow $DATA/errors.c -o program")
			how := executor.Invocation{Env: []string{"ASAN_OPTIONS=exitcode=0:abort_on_error=0:log_path=elsewhere"}}
			crashes := c.expectGroups(c.judge(c.rewrite(rewriter.Options{}), how), map[string]string{
				"heap-buffer-overflow": "ab", "heap-use-after-free": "c", "SIGSEGV": "d", "undefined-behavior": "e", "": "z",
			})
			freed := crashes['c']
			if freed.Stack[0].Module != "program" || freed.Heap.Freed[0].Function != freed.Stack[0].Function ||
				!strings.HasPrefix(freed.Heap.Access, "write of size 1, 0 bytes inside") {
				t.Errorf("%+v, %+v", freed, freed.Heap)
			}
		})
	}
}

package trace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sieverw/sieverw/internal/binary/copies"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/rewriter"
)

// The library in lib/ has the bug. That in mended/ has the same name, and has not.
const libraries = `mkdir lib mended
echo 'void parse(int c) { if (c == 66) *(volatile int *)0 = 1; }' | gcc -shared -fPIC -Wl,-soname,libv.so -xc - -o lib/libv.so
echo 'void parse(int c) {}' | gcc -shared -fPIC -Wl,-soname,libv.so -xc - -o mended/libv.so
echo 'int main(void) { parse(getchar()); }' | gcc -w -xc - -Llib -lv -o program `

func TestTheVeryFilesRun(t *testing.T) {
	const (
		runPath = "-Wl,--enable-new-dtags,-rpath,'$ORIGIN/lib'"
		rPath   = "-Wl,--disable-new-dtags,-rpath,$PWD/"
	)
	for name, test := range map[string]struct {
		link, change string
		inPlace      bool // the program, after the change
	}{
		"no run path":             {"", "true", true},
		"run path to another":     {rPath + "mended", "true", true},
		"library upgraded":        {runPath, "cp mended/libv.so lib", true},
		"upgraded under DT_RPATH": {rPath + "lib", "mv mended/libv.so lib", true},
		"library deleted":         {runPath, "rm -r lib", true},
		"program upgraded":        {runPath, "rm program; cp /bin/true program", false},
		"not executable":          {runPath, "chmod -x program", false},
		"all deleted":             {runPath, "rm -r lib program*", false},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCourt(t)
			c.sh(libraries + test.link)
			p := c.rewrite(rewriter.Options{Libraries: []string{c.path("lib/libv.so")}})
			j := c.judge(p, executor.Invocation{Args: []string{}})
			before, _ := c.try(j, "B")
			c.sh(test.change)
			after, outcome := c.try(j, "B")
			if before == nil || after == nil || after.Cause() != before.Cause() || after.Stack[0].Function != "parse" {
				t.Fatalf("before %+v\nafter %+v\n%+v", before, after, outcome)
			}
			if path := after.Build.Path; before.Build.Path != c.path("program") || (path == c.path("program")) != test.inPlace ||
				filepath.Base(path) != "program" {
				t.Errorf("it ran %+v, and then %+v", before.Build, after.Build)
			}
		})
	}
}

func TestHeapChecksOutlastTheRewrittenFile(t *testing.T) {
	c := newCourt(t)
	c.sh("gcc -w $DATA/errors.c -o program")
	p := c.rewrite(rewriter.Options{HeapChecks: true})
	j := c.judge(p, executor.Invocation{})
	_, err := copies.Folder(c.path("copies")).Rewritten(t.Context(), p) // as a campaign does at its start
	c.check(err)
	before, _ := c.try(j, "cc")
	c.sh("rm -r program.sieve*; cp /bin/true program.sieve")
	after, _ := c.try(j, "cc")
	if before == nil || after == nil || after.Heap == nil || after.Cause() != before.Cause() {
		t.Errorf("before %+v\nafter %+v", before, after)
	}
}

func TestACopyThatWasGivenUpIsFinishedLater(t *testing.T) {
	c := newCourt(t)
	c.sh(libraries)
	p := c.rewrite(rewriter.Options{Libraries: []string{c.path("lib/libv.so")}})
	folder := copies.Folder(c.path("copies"))
	ended, end := context.WithCancel(t.Context())
	end()
	if _, err := folder.Rewritten(ended, p); !errors.Is(err, context.Canceled) {
		t.Fatalf("a copy that is given up returns %v", err)
	}
	if _, err := os.Stat(folder.PathOf(p)); err == nil {
		t.Error("half a copy looks whole")
	}
	path, err := folder.Rewritten(t.Context(), p)
	c.check(err)
	kept, err := program.Open(path)
	c.check(err)
	if path != folder.PathOf(p) || kept.Digest() != p.Digest() {
		t.Errorf("%s is not the program", path)
	}
}

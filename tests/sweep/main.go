// Command sweep rewrites installed programs with their own libraries, and compares each copy with its original.
//
// Programs in work.txt get real work. The others are asked for --version and --help. All run contained, in a scratch folder.
package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sieverw/sieverw/internal/base/parallel"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/run/cpu"
	"github.com/sieverw/sieverw/internal/run/sandbox"
	"github.com/sieverw/sieverw/rewriter"
)

//go:embed work.txt
var workList string

var (
	count      = flag.Int("n", 400, "sweep this many programs")
	only       = flag.String("only", "", "sweep only these, parted by commas")
	heapChecks = flag.Bool("heap-checks", false, "rewrite with heap checks")
)

// fixtures are the files that work is done on.
const fixtures = `seq 20000 | awk '{print $1 * 7919 % 10007, "line", $1}' > text; sed '5d;900s/line/word/' text > other
echo '<?xml version="1.0"?><a x="1"><b>one &amp; two</b><![CDATA[c]]></a>' > xml; cp /usr/bin/true elf
mkdir -p tree/sub; cp text tree/sub; touch -d 2020-01-01 * tree/sub tree/sub/*`

// watchdog ends the shell's process group once the shell is gone, as it is when the sweep is killed.
const watchdog = "( (tail --pid=$$ -f /dev/null; kill -KILL 0) > /dev/null 2>&1 & )\n"

// largestIdle keeps the sweep quick: a larger program is swept only if it has real work.
const largestIdle = 4 << 20

type job struct{ path, work string }

func jobs() []job {
	var list []job
	for line := range strings.Lines(workList) {
		names, work, ok := strings.Cut(strings.TrimSpace(line), ": ")
		if !ok || line[0] == '#' {
			continue
		}
		for name := range strings.FieldsSeq(names) {
			if !filepath.IsAbs(name) {
				name = filepath.Join("/usr/bin", name)
			}
			if matches, _ := filepath.Glob(name); len(matches) > 0 {
				list = append(list, job{matches[0], work})
			}
		}
	}
	others, _ := filepath.Glob("/usr/bin/*")
	for _, path := range others {
		info, err := os.Lstat(path)
		hasWork := slices.ContainsFunc(list, func(j job) bool { return j.path == path })
		if err == nil && info.Mode().IsRegular() && info.Size() < largestIdle && !hasWork {
			list = append(list, job{path, "p --version; p --help"})
		}
	}
	return slices.DeleteFunc(list, func(j job) bool {
		im, err := image.Open(j.path)
		return err != nil || im.Section(".gopclntab") != nil || *heapChecks && im.Interp == "" ||
			*only != "" && !slices.Contains(strings.Split(*only, ","), filepath.Base(j.path))
	})
}

// run does the work with p standing for a file, under the original's name.
func (j job) run(file, folder string) string {
	work := filepath.Join(folder, "work")
	out, err := os.Create(filepath.Join(folder, "output"))
	check(errors.Join(err, os.RemoveAll(work), os.Mkdir(work, 0o755)))
	defer out.Close()
	null, err := os.Open(os.DevNull)
	check(err)
	defer null.Close()
	script := fmt.Sprintf("%s\np() { (exec -a %s %s \"$@\"); echo \"exit $?\" >&2; }\n%s", watchdog+fixtures, j.path,
		file, j.work)
	env := []string{"PATH=/usr/bin:/bin", "HOME=" + work, "TMPDIR=" + work, "LANG=C.UTF-8"}
	process := sandbox.Process{Path: "/bin/bash", Args: []string{"bash", "-c", script}, Env: env, Dir: work,
		Files: []*os.File{null, out, out}, Core: cpu.Any}
	limit := 5 * time.Minute
	if strings.Contains(j.work, "--help") {
		limit = 3 * time.Second
	}
	check(sandbox.Run(process, sandbox.Policy{Writable: []string{work}, Memory: 8 << 30}, func(pid int) error {
		end := func() { _ = syscall.Kill(-pid, syscall.SIGKILL) }
		defer end()
		defer time.AfterFunc(limit, end).Stop()
		_, err := syscall.Wait4(pid, nil, 0, nil)
		return err
	}))
	said, err := os.ReadFile(out.Name())
	check(err)
	return string(bytes.ReplaceAll(said, []byte(file), []byte(j.path)))
}

func (j job) rewrite(folder string) (*rewriter.Report, error) {
	o := rewriter.Options{Program: j.path, Output: filepath.Join(folder, filepath.Base(j.path)), HeapChecks: *heapChecks}
	im, err := image.Open(j.path)
	check(err)
	o.Libraries = slices.DeleteFunc(im.Needed, func(name string) bool {
		return slices.ContainsFunc([]string{"libc.", "libm.", "ld-", "libLLVM", "libclang"},
			func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
	return rewriter.Rewrite(context.Background(), o)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func firstDifference(a, b string) string {
	at := 0
	for at < min(len(a), len(b)) && a[at] == b[at] {
		at++
	}
	return fmt.Sprintf("%.200q became %.200q", a[max(at-30, 0):], b[max(at-30, 0):])
}

func main() {
	flag.Parse()
	list := jobs()
	list = list[:min(len(list), *count)]
	var mutex sync.Mutex
	var failed, worked, unstable, functions, instrumented int
	counted := map[string]bool{}
	parallel.Each(len(list), func(_ *struct{}, i int) {
		j := list[i]
		folder, err := os.MkdirTemp("", "sweep")
		check(err)
		defer os.RemoveAll(folder)
		report, err := j.rewrite(folder)
		var before, after, again string
		if err == nil {
			before, after = j.run(j.path, folder), j.run(report.Output, folder)
			if before != after {
				again = j.run(j.path, folder)
			}
		}
		mutex.Lock()
		defer mutex.Unlock()
		switch {
		case err != nil:
			failed++
			fmt.Println("REFUSED", err)
			return
		case before != after && before != again:
			unstable++
			fmt.Println("differs from itself:", j.path)
		case before != after:
			failed++
			fmt.Println("DIFFERS", j.path, firstDifference(before, after))
		case !strings.Contains(j.work, "--help"):
			worked++
			if !strings.Contains(before, "exit 0") && !strings.Contains(before, "exit 1\n") ||
				strings.Contains(before, "result: FAILURE") {
				failed++
				fmt.Printf("THE WORK FAILS %s: %.300q\n", j.path, before)
			}
		}
		for _, m := range report.Modules {
			if !counted[m.Name] {
				counted[m.Name] = true
				functions += m.Functions
				instrumented += m.Instrumented
			}
		}
	})
	fmt.Printf("%d programs, %d with real work, %d that differ from themselves; ", len(list), worked, unstable)
	fmt.Printf("%d files, %d functions, %d instrumented (%.3f%%)\n",
		len(counted), functions, instrumented, 100*float64(instrumented)/float64(max(functions,
			1)))
	fmt.Printf("%d passed, %d failed\n", len(list)-failed-unstable, failed)
	if failed > 0 {
		os.Exit(1)
	}
}

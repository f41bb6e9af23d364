package tests

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/campaign/record"
)

// Each benchmark measures both sides of a ratio in one run. "make bench-parts" runs them once.

func (b *bench) timed(seconds int, args ...string) *fuzzer.Status {
	status := &fuzzer.Status{}
	b.check(os.RemoveAll(b.path("out")))
	b.decode(b.must(append([]string{sieverw, "fuzz", "-o", "out", "-s", "1", "-V", fmt.Sprint(seconds), "--json"},
		args...)...), status)
	return status
}

func BenchmarkExecutors(m *testing.B) {
	for _, name := range []string{"xmlwf", "mujs"} {
		m.Run(name, func(m *testing.B) {
			b, command, seeds := prepare(m, name)
			speed := func(executor string) float64 {
				return b.timed(5, append([]string{"--executor", executor, "-i", seeds, "--"}, command...)...).RunsPerSec
			}
			snapshot, fork := speed("snapshot"), speed("fork")
			m.ReportMetric(snapshot, "snapshot-runs/s")
			m.ReportMetric(snapshot/fork, "×fork")
		})
	}
}

func BenchmarkWorkers(m *testing.B) {
	b, command, seeds := prepare(m, "jq")
	speed := func(workers string) float64 {
		return b.timed(8, append([]string{"-j", workers, "-i", seeds, "--"}, command...)...).RunsPerSec
	}
	m.ReportMetric(speed("2")/speed("1"), "×one-worker")
}

func BenchmarkSharing(m *testing.B) {
	b, command, seeds := prepare(m, "jq")
	var status fuzzer.Status
	b.decode(b.sh("f() { sieverw fuzz -o $1 --share store -V 10 -i %s --json -- %s; }; f a > /dev/null & f b; wait",
		seeds, strings.Join(command, " ")), &status)
	m.ReportMetric(100*status.Sharing.Seconds/status.Seconds, "%-of-time")
}

func BenchmarkReanalysis(m *testing.B) {
	b, command, seeds := prepare(m, "xmllint")
	b.fuzz(20000, append([]string{"-i", seeds, "--"}, command...)...)
	p, err := program.Open(command[0])
	b.check(err)
	targets, err := target.Resolve(p, []string{"xmlParseCDSect"})
	b.check(err)
	g := p.NewGraph()
	edges, _ := record.ReadKnowledge(b.path("out"), p)
	for _, e := range edges {
		g.Observe(e)
	}
	const rounds = 100
	began := time.Now()
	for range rounds {
		g.Analyze(target.Goals(targets), cfg.ObservedView).Frontier()
	}
	m.ReportMetric(time.Since(began).Seconds()*1000/rounds, "ms")
}

// cost returns the least wall time of a few runs of a shell command, and that run's use of resources.
func (b *bench) cost(runs int, command string) (float64, *syscall.Rusage) {
	var best time.Duration
	var usage *syscall.Rusage
	for range runs {
		c, began := b.command("sh", "-c", "exec "+command), time.Now()
		b.check(c.Run())
		if best == 0 || time.Since(began) < best {
			best = time.Since(began)
			usage, _ = c.ProcessState.SysUsage().(*syscall.Rusage)
		}
	}
	return best.Seconds(), usage
}

func BenchmarkScale(m *testing.B) {
	for _, patterns := range [][]string{
		{"/usr/bin/perl"}, {"/usr/bin/gdb"}, {"/usr/lib/gcc/x86_64-linux-gnu/*/cc1plus"},
		{"/usr/lib/x86_64-linux-gnu/libLLVM-1?.so.1", "/usr/bin/true"},
	} {
		paths, _ := filepath.Glob(patterns[0])
		if len(paths) == 0 {
			continue
		}
		m.Run(filepath.Base(paths[0]), func(m *testing.B) {
			b, what := newBench(m), paths[0]
			if len(patterns) > 1 {
				what = patterns[1] + " --lib " + what
			}
			info, err := os.Stat(paths[0])
			b.check(err)
			ours, usage := b.cost(1, "sieverw rewrite -o copy "+what)
			theirs, _ := b.cost(1, "objdump -d "+paths[0])
			m.ReportMetric(float64(info.Size())/1e6, "MB")
			m.ReportMetric(ours, "s")
			m.ReportMetric(ours/theirs, "×objdump")
			m.ReportMetric(time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Seconds()/ours, "cores")
			m.ReportMetric(float64(usage.Maxrss)*1024/(20*float64(info.Size())+100e6), "×memory-limit")
		})
	}
}

var cpuWork = [][3]string{
	{"xz", "--lib liblzma", "-6 -T1 -c text"},
	{"sqlite3", "--lib libsqlite3",
		`:memory: "create table t as with recursive n(i) as (select 1 union all select i+1 from n where i<200000)
			select i, i*7919%100003 k, hex(i*31) h from n;
			create index x on t(h); select count(*), max(a.h) from t a join t b on a.k = b.i group by a.k % 7"`},
	{"mujs", "", "work.js"},
	{"bzip2", "--lib libbz2", "-c text"},
	{"mawk", "", "-f work.awk words"},
}

func withWork(m *testing.B, measure func(b *bench, m *testing.B, original, library, args string)) {
	for _, work := range cpuWork {
		m.Run(work[0], func(m *testing.B) {
			b := newBench(m)
			original, err := exec.LookPath(work[0])
			b.check(err)
			b.sh("head -c 1500000 /usr/bin/perl > text")
			b.sh("seq 60000 | sed 's/.*/the Line & is going on/' > words")
			b.write("work.awk", `function f(n) { return n < 2 ? n : f(n - 1) + f(n - 2) }
				{ for (i = 1; i <= NF; i++) count[tolower($i)]++; if ($0 ~ /[a-z]+ing/) lines++ }
				END { for (i = 0; i < 500000; i++) sum += i % 7; print lines, sum, f(25) }`)
			b.write("work.js", `function f(n) { return n < 2 ? n : f(n - 1) + f(n - 2) } var a = [], s = "";
				for (var i = 0; i < 60000; i++) { a.push({k: i * 7 % 1001}); s = ("x" + i).toUpperCase() }
				print(f(27), a.length, s)`)
			measure(b, m, original, work[1], work[2])
		})
	}
}

// The original and the copy take turns, and the median of the pairs counts, so that a machine's drift cancels.
func BenchmarkOverhead(m *testing.B) {
	const pairs = 15
	var logs []float64
	withWork(m, func(b *bench, m *testing.B, original, library, args string) {
		b.sh("sieverw rewrite %s %s -o copy", original, library)
		var ratios []float64
		for range pairs {
			before, _ := b.cost(1, original+" "+args)
			after, _ := b.cost(1, "./copy "+args)
			ratios = append(ratios, after/before)
		}
		slices.Sort(ratios)
		m.ReportMetric(ratios[pairs/2], "×original")
		logs = append(logs, math.Log(ratios[pairs/2]))
	})
	m.Run("geometric-mean", func(m *testing.B) {
		var sum float64
		for _, l := range logs {
			sum += l
		}
		m.ReportMetric(math.Exp(sum/float64(len(logs))), "×original")
	})
}

func BenchmarkHeapChecks(m *testing.B) {
	withWork(m, func(b *bench, m *testing.B, original, library, args string) {
		b.sh("sieverw rewrite %[1]s %[2]s -o copy; sieverw rewrite %[1]s %[2]s --heap-checks -o checked", original, library)
		plain, _ := b.cost(2, "./copy "+args)
		checked, _ := b.cost(2, "./checked "+args)
		valgrind, _ := b.cost(1, "valgrind -q "+original+" "+args)
		m.ReportMetric(checked/plain, "×unchecked")
		m.ReportMetric(valgrind/checked, "×faster-than-valgrind")
	})
}

func BenchmarkManySeeds(m *testing.B) {
	var seconds []float64
	for _, count := range []int{10000, 100000} {
		b := misbehaving(m)
		b.sh("cd seeds; seq %d | split -l 1 -a 6", count)
		took, _ := b.cost(1, fmt.Sprintf("sieverw fuzz -i seeds -o out --runs %d program.sieve plain @@", count))
		seconds = append(seconds, took)
	}
	m.ReportMetric(slices.Max(seconds), "s-for-100000")
	m.ReportMetric(seconds[1]/seconds[0], "×10000")
}

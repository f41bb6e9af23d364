package finding

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// auditor has a backlog of entries with ids from 0.
func (b *bench) auditor(entries ...string) *Auditor {
	backlog, folder := NewBacklog(Audit{}), b.TempDir()
	for id, entry := range entries {
		path := filepath.Join(folder, entry)
		b.check(os.WriteFile(path, []byte(entry), 0o644))
		backlog.AddEntry(path, id)
	}
	return NewAuditor(AuditConfig{
		Examiner: b.examiner, Backlog: backlog, Snapshot: NewCrossCheck(b.examiner), Arm: func() uint32 { return 1 },
		MaxLen: fake.MaxLen, Log: b.log,
	})
}

func TestTheJudgeFindsWhatTheExecutorHides(t *testing.T) {
	b := newBench(t, func(input string, run *fake.Run) {
		if input == "tripped" && run.Options.Arm != 0 {
			run.Trip(1)
		}
	}, func(input string) (string, trace.Outcome) {
		if input == "plain" || input == "endless" {
			return "", trace.Outcome{Ending: trace.Ending{TimedOut: input == "endless"}}
		}
		return input, trace.Outcome{}
	})
	a := b.auditor("plain", "hidden", "tripped", "endless")
	b.check(a.FinishQueue())
	b.expect("crashes: hidden", "crashes: tripped", "hangs: endless")
	if got, want := a.config.Backlog.Summary(), (Audit{Judged: 4, FirstUnjudged: 4, Disagreements: 2}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTheAuditKeepsToItsShareAndSaysWhatIsLeft(t *testing.T) {
	b := newBench(t, func(string, *fake.Run) {}, survives)
	a := b.auditor(numbered("entry", 100)...)
	b.search(time.Second, func() {
		b.finding()
		b.check(a.Work())
	})
	b.runner.Fail = executor.ErrInterrupted
	if err := a.FinishQueue(); err == nil {
		t.Error("it was not interrupted")
	}
	if s := a.config.Backlog.Summary(); s.Judged < 18 || s.Judged > 22 || s.FirstUnjudged != s.Judged ||
		s.Unjudged != 100-s.Judged {
		t.Errorf("%+v", s)
	}
}

func TestTheFirstCheckNamesTheSideThatDiffers(t *testing.T) {
	flips := uint32(0)
	for name, c := range map[string]struct {
		status   func(fresh bool) uint32
		warning  string
		snapshot bool
	}{
		"none":   {func(bool) uint32 { return 0 }, `^$`, true},
		"random": {func(bool) uint32 { flips++; return flips }, `^$`, true},
		"copy":   {func(bool) uint32 { return 3 }, `original exits with status 0, but the rewritten program exits with status 3.*said: fine`, true},
		"snapshot": {func(fresh bool) uint32 { return map[bool]uint32{false: 3}[fresh] },
			`as a fresh copy does, but in the snapshot it exits with status 3`, false},
	} {
		b := newBench(t, func(_ string, run *fake.Run) { run.Result.Code = c.status(run.Options.Fresh) },
			func(string) (string, trace.Outcome) { return "", trace.Outcome{Stderr: "fine\n"} })
		a := b.auditor()
		b.check(a.CheckStart(nil))
		if logged := strings.Join(b.logged, "\n"); !regexp.MustCompile(c.warning).MatchString(logged) ||
			a.config.Snapshot.Failed() == c.snapshot {
			t.Errorf("%s: the snapshot has failed: %v; logged %q", name, a.config.Snapshot.Failed(), logged)
		}
	}
}

func TestACrossCheckKeepsTheCrashOfAFreshProcess(t *testing.T) {
	b := newBench(t, func(_ string, run *fake.Run) {
		if run.Options.Fresh {
			run.Crash(segv, somewhere)
		}
	}, byFirstWord)
	c := NewCrossCheck(b.examiner)
	for range toleratedDifferences {
		b.check(c.Compare([]byte("bug"), audited))
	}
	b.check(b.examiner.Work())
	b.expect("crashes: bug")
	if !c.Failed() || c.Agreed() != 0 {
		t.Errorf("failed: %v, with %d in agreement", c.Failed(), c.Agreed())
	}
}

func TestAFileThatChangesIsJudgedAgainUnlessItStillWaits(t *testing.T) {
	b := NewBacklog(Audit{})
	b.AddEntry("entry", 0)
	b.AddEntry("entry", 0)
	taken := b.take(entries)
	if b.height(entries) != 0 {
		t.Error("it waits twice")
	}
	b.AddEntry("entry", 0)
	b.done(taken)
	if got, want := b.Summary(), (Audit{Judged: 1, Unjudged: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

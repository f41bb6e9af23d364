package tests

import (
	"os"
	"syscall"
	"testing"
)

// goesOn waits until a campaign has made more runs than it had when this was called.
func (b *bench) goesOn() {
	b.Helper()
	for range 2 { // the first change may have been under way
		before := b.status("out").Runs
		b.eventually("it makes more runs", func() bool { return b.status("out").Runs > before })
	}
	if !b.status("out").Running {
		b.Fatal("the campaign has ended")
	}
}

func TestHangUp(t *testing.T) {
	t.Parallel()
	b := misbehaving(t)
	c := b.start("nohup", sieverw, "fuzz", "-o", "out", "program.sieve", "plain", "@@")
	b.eventually("it runs", func() bool { return b.status("out").Runs > 0 })
	b.check(c.Process.Signal(syscall.SIGHUP))
	b.goesOn()
	b.check(c.Process.Signal(syscall.SIGTERM))
	b.check(c.Wait())

	// Without nohup, a hang-up saves and ends.
	c = b.start("env", "--default-signal=HUP", sieverw, "fuzz", "-o", "other", "program.sieve", "plain", "@@")
	b.eventually("it runs", func() bool { return b.status("other").Runs > 0 })
	b.check(c.Process.Signal(syscall.SIGHUP))
	b.check(c.Wait())
	if b.status("out").Running || b.status("other").Running {
		t.Error("the last status was not saved")
	}
}

func TestClosedLogPipe(t *testing.T) {
	t.Parallel()
	b := misbehaving(t)
	reader, log, err := os.Pipe()
	b.check(err)
	defer log.Close()
	b.check(reader.Close())
	c := b.command(sieverw, "fuzz", "-i", "seeds", "-o", "out", "--seed", "1", "--runs", "3000", "program.sieve",
		"crashes", "@@")
	c.Stdout, c.Stderr = log, log
	b.check(c.Run())
	if s := b.status("out"); s.Runs != 3000 || s.Crashes != 2 || s.Running {
		t.Errorf("it ended as %+v", s)
	}
}

package tests

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer"
)

func (b *bench) eventually(what string, holds func() bool) {
	b.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("it never happened that %s", what)
		}
	}
}

func (b *bench) start(words ...string) *exec.Cmd {
	c := b.command(words...)
	b.check(c.Start())
	return c
}

func (b *bench) noProcessIsLeft() {
	b.eventually("no process is left", func() bool {
		links, _ := filepath.Glob("/proc/[0-9]*/cwd")
		for _, link := range links {
			if folder, _ := os.Readlink(link); strings.HasPrefix(folder, b.dir) {
				return false
			}
		}
		return true
	})
}

func (b *bench) status(folder string) *fuzzer.Status {
	status := &fuzzer.Status{}
	if data, err := os.ReadFile(b.path(folder + "/status.json")); err == nil {
		b.decode(string(data), status)
	}
	return status
}

func TestKillAtRandomMoments(t *testing.T) {
	b, command, seeds := prepare(t, "xmlwf")
	random, saved := rand.New(rand.NewPCG(1, 1)), 0
	campaign := append([]string{sieverw, "fuzz", "-j", "2", "-i", seeds, "-o", "out", "--"}, command...)
	for round := range 50 {
		c := b.start(campaign...)
		if round%10 == 9 { // on a busy machine, the other rounds may all end before the search begins
			b.eventually("the queue grows", func() bool { return len(b.inputs(corpus.Queued)) >= saved+20 })
		}
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		b.check(c.Process.Kill())
		_ = c.Wait()
		b.noProcessIsLeft()
		b.status("out") // it fails the test if the file is not whole
		if len(b.inputs(corpus.Queued)) < saved {
			t.Fatal("inputs were lost")
		}
		saved = len(b.inputs(corpus.Queued))
	}
	// An input is queued only for news, so one that was cut short or emptied would show as a shorter queue.
	s := b.fuzz(2*saved+100, append([]string{"--"}, command...)...)
	if saved < 100 || s.Queue < saved/2 || b.sh("find out -name '.writing-*'") != "" {
		t.Errorf("%d inputs on disk gave a queue of %d", saved, s.Queue)
	}
}

func TestInterruptSavesAndEndsAll(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		b := misbehaving(t)
		c := b.start(sieverw, "fuzz", "-o", "out", "program.sieve", "lingers", "@@")
		b.eventually("it runs", func() bool { return b.status("out").Runs > 0 })
		before := b.read("out/campaign.json")
		o := b.run(sieverw, "fuzz", "-o", "out", "program.sieve", "plain", "@@")
		if o.code != 1 || b.read("out/campaign.json") != before {
			t.Errorf("a second campaign gave %+v", o)
		}
		b.check(c.Process.Signal(signal))
		if err := c.Wait(); signal == syscall.SIGINT && (err != nil || b.status("out").Running) {
			t.Errorf("it ended with %v", err)
		}
		b.noProcessIsLeft()
	}
}

func TestFullDisk(t *testing.T) {
	b, command, seeds := prepare(t, "xmlwf")
	if b.run("unshare", "-m", "true").code != 0 {
		t.Skip("mounting needs root")
	}
	campaign := func(runs int) string {
		return fmt.Sprintf("sieverw fuzz -i %s -o disk/out --seed 1 --runs %d -- %s", seeds, runs, strings.Join(command, " "))
	}
	b.expect(b.sh(`mkdir disk; unshare -m sh -ec 'mount -t tmpfs -o size=64m none disk; %[2]s 2> /dev/null
		mount -o remount,size=$(($(du -sk disk | cut -f 1) + 300))k disk; ! %[1]s 2>&1
		cksum disk/out/default/queue/* > before
		mount -o remount,size=64m disk; %[1]s 2>&1
		cksum disk/out/default/queue/* | head -$(wc -l < before) | cmp - before'`, campaign(30000), campaign(1)),
		`(?s)sieverw: cannot write .*no space left.*free space.*resuming with \d\d`)
}

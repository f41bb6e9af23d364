package tests

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/base/sequence"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/peer"
	"github.com/sieverw/sieverw/internal/run/sandbox"
	"github.com/sieverw/sieverw/internal/tool/replay"
)

func session(messages ...string) []byte {
	var parts [][]byte
	for _, message := range messages {
		parts = append(parts, []byte(message))
	}
	return sequence.Join(parts...)
}

var fatalSession = session("HELLO", "OPEN box", "PURGE")

func serving(t testing.TB) *bench {
	b := newBench(t)
	b.sh("gcc -O1 -w -pthread $DATA/programs/server.c -o server; sieverw rewrite server; mkdir seeds; printf HELLO > seeds/a")
	return b
}

func (b *bench) startServer(style, kind string) *replay.Session {
	b.Helper()
	p, err := program.Open(b.path("server.sieve"))
	b.check(err)
	place := map[string]string{"tcp": "tcp:80", "tcp6": "tcp:80", "udp": "udp:53", "unix": "unix:/run/box", "unix-udp": "unix:box"}[kind]
	socket, err := channel.ParseSocket(place)
	b.check(err)
	_, where, _ := strings.Cut(place, ":")
	how := executor.Invocation{Name: "server", Args: []string{style, kind, where}, Channel: channel.Channel{Socket: socket}}
	s, err := replay.Start(p, how, nil, 2*time.Second)
	b.check(err)
	b.Cleanup(s.Close)
	return s
}

// checkJudge wants the original to crash on just the fatal session, and to have answered each message of another.
func (b *bench) checkJudge(s *replay.Session, style, kind string) {
	b.Helper()
	crash, _, err := s.Judge.Try(fatalSession, s.Timeout)
	b.check(err)
	if crash == nil || crash.Kind != "SIGABRT" {
		b.Errorf("the original's crash is %+v", crash)
	}
	crash, outcome, err := s.Judge.Try(session("HELLO", "PURGE", "OPEN box"), s.Timeout)
	b.check(err)
	if crash != nil || outcome.TimedOut || outcome.Exit != 0 || outcome.Said.IsClient != (style == "client") {
		b.Fatalf("a harmless session gives %+v and %+v", crash, outcome)
	}
	var said []string
	for _, turn := range outcome.Said.Turns {
		if turn.From == peer.FromPeer || string(turn.Data) != "hi" {
			said = append(said, string(turn.Data))
		}
	}
	if want := []string{"HELLO", "ok", "PURGE", "ok", "OPEN box", "ok"}; !slices.Equal(said, want) && kind != "unix-udp" {
		b.Errorf("they said %q", said)
	}
}

var serverStyles = strings.Fields(`
	blocking/tcp poll/tcp select/tcp epoll/tcp thread/tcp child/tcp waiting/tcp workers/tcp daemon/tcp client/tcp
	sleeping/tcp napping/tcp spinning/tcp timer/tcp interfaces/tcp blocking/tcp6
	blocking/udp poll/udp epoll/udp napping/udp client/udp blocking/unix epoll/unix child/unix client/unix blocking/unix-udp`)

func TestEveryStyleOfServerTakesItsSession(t *testing.T) {
	built := serving(t)
	for _, name := range serverStyles {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			style, kind, _ := strings.Cut(name, "/")
			b := &bench{TB: t, dir: built.dir}
			s := b.startServer(style, kind)
			if active, why := s.Executor.Active(); active != executor.Snapshot {
				t.Errorf("there is no snapshot: %s", why)
			}
			for input, want := range map[string]uint32{
				string(fatalSession): abi.StatusCrashed, "": abi.StatusExited, string(session("HELLO", "OPEN boxPURGE")): abi.StatusExited,
				string(session("HELLO", "OPEN box", "QUIT", "PURGE")): abi.StatusExited,
			} {
				s.Executor.Add([]byte(input))
				runs, err := s.Executor.Run(executor.Options{Timeout: s.Timeout})
				b.check(err)
				own := runs[0].Status
				fresh, err := s.Observe([]byte(input), true)
				b.check(err)
				if own != want || fresh.Status != want {
					t.Errorf("%q ends as %d from the snapshot and as %d when forked, not as %d", input, own, fresh.Status, want)
				}
			}
			b.checkJudge(s, style, kind)
		})
	}
}

func TestJudgeHandsOverASocketWhereThereIsNoNamespace(t *testing.T) {
	defer func(usual func() error) { sandbox.NetworkError = usual }(sandbox.NetworkError)
	sandbox.NetworkError = func() error { return os.ErrPermission }
	b := serving(t)
	for _, name := range strings.Fields("blocking/tcp epoll/tcp6 child/tcp client/tcp interfaces/tcp poll/udp client/udp") {
		style, kind, _ := strings.Cut(name, "/")
		b.checkJudge(b.startServer(style, kind), style, kind)
	}
}

func TestARunThatLeavesTheSnapshotKeepsItsConnection(t *testing.T) {
	b := serving(t)
	seen, err := b.startServer("helper", "tcp").Observe(fatalSession, false)
	if err != nil || seen.Status != abi.StatusCrashed {
		t.Errorf("got %+v, %v", seen, err)
	}
}

func TestAServerThatLoopsHangs(t *testing.T) {
	b := serving(t)
	s := b.startServer("poll", "tcp")
	s.Timeout = 50 * time.Millisecond
	for _, fresh := range []bool{false, true} {
		if seen, err := s.Observe(session("HELLO", "HANG"), fresh); err != nil || seen.Status != abi.StatusTimedOut {
			t.Errorf("fresh %v: got %+v, %v", fresh, seen, err)
		}
	}
	if ending, err := s.Judge.Glance(session("HANG"), s.Timeout); err != nil || !ending.TimedOut {
		t.Errorf("the judge has %+v, %v", ending, err)
	}
}

func TestRunsAfterAPrefixShowTheSame(t *testing.T) {
	b := serving(t)
	e := b.startServer("slow", "tcp").Executor
	inputs := [][]byte{session("HELLO", "x"), session("HELLO", "OPEN box"), fatalSession, session("HELLO")}
	var first []string
	for e.PrefixRuns() < 3*uint64(len(inputs)) {
		for _, input := range inputs {
			e.Add(input)
		}
		runs, err := e.Run(executor.Options{Trace: true, Timeout: time.Second})
		b.check(err)
		var shown []string
		for _, run := range runs {
			shown = append(shown, fmt.Sprint(run.Status, run.Length, slices.Sorted(slices.Values(e.Trace(&run)))))
		}
		if first == nil {
			first = shown
		}
		if !slices.Equal(first, shown) {
			t.Fatalf("after %d runs from a prefix:\n%v\nand at first:\n%v", e.PrefixRuns(), shown, first)
		}
	}
}

// listen holds a port on the loopback, as a stranger would, and fails the test if anyone calls.
func (b *bench) listen() int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	b.check(err)
	called := make(chan bool, 1)
	go func() {
		_, err := listener.Accept()
		called <- err == nil
	}()
	b.Cleanup(func() {
		_ = listener.Close()
		if <-called {
			b.Error("a stranger's port was called")
		}
	})
	return listener.Addr().(*net.TCPAddr).Port
}

func (b *bench) freePort() int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	b.check(err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestACampaignFindsASessionWithoutTakingThePort(t *testing.T) {
	t.Parallel()
	b := serving(t)
	port := fmt.Sprint(b.listen())
	command := []string{"--", "./server.sieve", "slow", "tcp", port}
	status := b.fuzz(300_000, append([]string{"--socket", "tcp:" + port, "-i", "seeds", "-t", "purge", "--stop-on", "crash"}, command...)...)
	if status.Executor != "snapshot" || status.ForkRuns > 0 || !status.Reached || status.Disagreements > 0 {
		t.Errorf("got %+v", status)
	}
	b.expect(b.must("sieverw", "replay", b.inputs(corpus.Crashes)[0]), `(?s)peer: +"HELLO.*program: "ok.*crash: SIGABRT`)
	b.write("long", string(session("a", "HELLO\x00b", "c", "OPEN box", "PURGE", "d")))
	b.must("sieverw", "minimize", "long", "-c", "out", "-o", "small")
	if b.read("small") != string(fatalSession) {
		t.Errorf("minimize leaves %q", b.read("small"))
	}
	// It resumes with the socket that it had, and on two workers.
	if resumed := b.fuzz(60_000, append([]string{"-j", "2"}, command...)...); resumed.Crashes != 1 || resumed.PrefixRuns == 0 {
		t.Errorf("resumed as %+v", resumed)
	}
	b.expect(b.run("sieverw", "fuzz", "-o", "out", "--", "./server.sieve", "@@").stderr, "other parts")
}

func TestTheCommandAndTheScriptRepeatASession(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	for _, c := range [][2]string{{"blocking", "tcp"}, {"client", "udp"}, {"blocking", "unix"}} {
		b := serving(t)
		place := fmt.Sprint(b.freePort())
		if c[1] == "unix" {
			place = "box"
		}
		b.write("seeds/a", string(fatalSession))
		b.fuzz(20, "--socket", c[1]+":"+place, "-i", "seeds", "--", "./server.sieve", c[0], c[1], place)
		var triage replay.Triage
		b.decode(b.must("sieverw", "triage", "out", "--json"), &triage)
		for _, script := range []string{triage.Groups[0].Command, triage.Groups[0].Script}[:1+strings.Count(c[1], "u")%2] {
			if o := b.run("sh", "-c", script); o.code != 134 {
				t.Errorf("%s\nends with %+v", script, o)
			}
		}
		b.must("sieverw", "report", "out")
		b.expect(b.read("out/report.html"), "import contextlib, socket")
	}
}

func TestSessionsAreSharedInTheirStoredForm(t *testing.T) {
	t.Parallel()
	b := serving(t)
	b.write("seeds/a", string(session("HELLO", "OPEN box")))
	flags := []string{"--socket", "tcp:80", "--share", b.path("store"), "--", "./server.sieve", "blocking", "tcp", "80"}
	b.must(append([]string{"sieverw", "fuzz", "-i", "seeds", "-o", "first", "--runs", "1"}, flags...)...)
	b.must(append([]string{"sieverw", "fuzz", "-o", "out", "--duration", "2500ms", "--without", "solving", "--without", "tokens"}, flags...)...)
	isShared := func(path string) bool {
		return strings.Contains(filepath.Base(path), "sync:") && strings.Contains(b.read(path), b.read("seeds/a"))
	}
	if !slices.ContainsFunc(b.inputs(corpus.Queued), isShared) {
		t.Errorf("the queue has %q", b.inputs(corpus.Queued))
	}
}

func TestTheMessageNamesTheSocket(t *testing.T) {
	t.Parallel()
	b := serving(t)
	port := fmt.Sprint(b.freePort())
	for command, want := range map[string]string{
		"-- ./server.sieve blocking tcp 81":                    "it listens on tcp:81, so give --socket tcp:81",
		"-- ./server.sieve careless tcp 81 @@":                 "give --socket tcp:81",
		"--allow-network -- ./server.sieve poll udp " + port:   "give --socket udp:" + port,
		"-- ./server.sieve client unix /run/box":               "it connects to unix:/run/box, so give --socket unix:/run/box",
		"--socket tcp:80 -- ./server.sieve poll tcp 81":        "no message on tcp:80; it listens on tcp:81",
		"--socket tcp:80 -- ./server.sieve blocking udp 80":    "no message on tcp:80; it listens on udp:80",
		"--socket tcp:80 -- ./server.sieve client tcp 81":      "it connects to tcp:81",
		"--socket sctp:80 -- ./server.sieve":                   "takes tcp:PORT, udp:PORT or unix:PATH",
		"--socket tcp:80 -- ./server.sieve @@":                 "leave out @@",
		"--socket tcp:80 --input-env A -- ./server.sieve poll": "the whole input is messages",
	} {
		b.expect(b.run("sh", "-c", "rm -rf out; sieverw fuzz -o out --runs 10 "+command).stderr, want)
	}
}

func TestATruncatedSeedGivesWhatIsWhole(t *testing.T) {
	t.Parallel()
	b := serving(t)
	b.write("seeds/a", string(fatalSession)+string(session("and more")[:7]))
	o := b.run("sieverw", "fuzz", "-o", "out", "-i", "seeds", "--runs", "1", "--socket", "udp:9", "--", "./server.sieve", "poll", "udp", "9")
	b.expect(o.stderr, `(?s)truncated, so it gives only 3 whole messages.*1 crash`)
}

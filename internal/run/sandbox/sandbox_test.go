package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/run/cpu"
)

// roleVariable makes the test binary play a part, in place of running the tests.
const roleVariable = "SANDBOX_TEST_ROLE"

func TestMain(m *testing.M) {
	role, arg, _ := strings.Cut(os.Getenv(roleVariable), " ")
	switch role {
	case "send": // a datagram to the socket arg, by one end of a pair
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
		if err == nil {
			_ = unix.Sendmsg(pair[0], []byte("out"), nil, &unix.SockaddrUnix{Name: arg}, 0)
		}
	case "parent": // of a tethered shell that runs arg
		_ = Run(shell(arg, os.Stdout), Policy{OneGroup: true, Tethered: true}, wait)
	default:
		os.Exit(m.Run())
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shell(line string, output *os.File) Process {
	return Process{
		Path: "/bin/bash", Args: []string{"bash", "-c", line}, Env: []string{"PATH=/usr/bin:/bin"}, Dir: "/",
		Files: []*os.File{os.Stdin, output, output}, Core: cpu.Any,
	}
}

func wait(pid int) error {
	Child{ID: pid}.Wait()
	return nil
}

// output runs a line of shell under a policy.
func output(t *testing.T, policy Policy, line string) string {
	t.Helper()
	r, w, err := os.Pipe()
	check(t, err)
	defer r.Close()
	check(t, errors.Join(Run(shell(line, w), policy, wait), w.Close()))
	said, err := io.ReadAll(r)
	check(t, err)
	return string(said)
}

// folderInTmp makes a folder right under /tmp, whatever TMPDIR says.
func folderInTmp(t *testing.T) string {
	folder, err := os.MkdirTemp(Tmp, "sandbox-test-")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	return folder
}

func TestPrivateTmp(t *testing.T) {
	if missing := Missing(); len(missing) > 0 {
		t.Skip(missing)
	}
	shown, hidden := folderInTmp(t), folderInTmp(t)
	private, writable, mine := shown+"/private", shown+"/writable", shown+"/mine"
	check(t, errors.Join(os.Mkdir(private, 0o700), os.Mkdir(writable, 0o700), os.WriteFile(mine, []byte("mine "), 0o600)))
	policy := Policy{Temporary: private, Writable: []string{writable}, Visible: []string{mine, "/tmp/not/there"}}
	said := output(t, policy, "exec 2>/dev/null; cat "+mine+"; echo x > "+mine+" || echo -n 'kept '"+
		"; ls "+hidden+" || echo -n 'hidden '"+
		"; echo -n made > /tmp/sandbox-test-made && cp /tmp/sandbox-test-made "+writable+"/copy && cat "+writable+"/copy")
	if said != "mine kept hidden made" {
		t.Errorf("it said %q", said)
	}
	_, inPrivate := os.Stat(private + "/sandbox-test-made")
	_, inReal := os.Stat("/tmp/sandbox-test-made")
	if inPrivate != nil || inReal == nil {
		t.Errorf("the private folder: %v; the real one: %v", inPrivate, inReal)
	}
	if said := output(t, Policy{Temporary: private, Writable: []string{Tmp}}, "ls -d "+hidden); said != hidden+"\n" {
		t.Errorf("with /tmp allowed, it said %q", said)
	}
}

// An ordinary user needs a user namespace, which root does not.
func TestAsOrdinaryUser(t *testing.T) {
	const nobody = 65534
	if os.Geteuid() != 0 {
		t.Skip("the other tests already run as one")
	}
	folder := folderInTmp(t)
	self, err := os.ReadFile(os.Args[0])
	check(t, err)
	check(t, errors.Join(os.Chmod(folder, 0o755), os.WriteFile(folder+"/test", self, 0o755)))
	again := exec.Command(folder+"/test", "-test.run=TestPrivateTmp")
	again.Dir, again.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if said, err := again.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, said)
	}
}

func TestNoDatagramLeaves(t *testing.T) {
	newest := landlockVersion
	defer func() { landlockVersion = newest }()
	for _, address := range []string{filepath.Join(folderInTmp(t), "socket"), "@" + folderInTmp(t)} {
		listener, err := net.ListenPacket("unixgram", address)
		check(t, err)
		defer listener.Close()
		arrives := func(policy Policy) bool {
			output(t, policy, roleVariable+"='send "+address+"' "+os.Args[0])
			check(t, listener.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
			_, _, err := listener.ReadFrom(make([]byte, 8))
			return err == nil
		}
		for _, version := range []int{newest(), min(newest(), landlockSockets-1)} {
			landlockVersion = func() int { return version }
			if contained, allowed := arrives(Policy{}), arrives(Policy{Network: true}); contained || !allowed {
				t.Errorf("to %s under version %d: %v when contained, %v when allowed", address, version, contained, allowed)
			}
		}
	}
}

func TestNoChildOutlivesItsKilledParent(t *testing.T) {
	parent := exec.Command(os.Args[0])
	// With job control, the shell asks for a group for each child.
	parent.Env = append(os.Environ(), roleVariable+"=parent set -m; sleep 60 & setsid sleep 60 & sleep 0.1; echo; wait")
	said, err := parent.StdoutPipe()
	check(t, err)
	check(t, parent.Start())
	_, err = said.Read(make([]byte, 1))
	check(t, errors.Join(err, parent.Process.Kill(), said.(*os.File).SetReadDeadline(time.Now().Add(30*time.Second))))
	if _, err := io.ReadAll(said); err != nil {
		t.Errorf("a child still holds the pipe: %v", err)
	}
	_ = parent.Wait()
}

func TestProgramStartsAsFromAShell(t *testing.T) {
	const show = "ulimit -Sn; grep -E 'SigBlk' /proc/self/status; ls /proc/self/fd"
	lowered := fmt.Sprintf("(( $(ulimit -Sn) <= %d )) || ulimit -Sn %[1]d; ", MaxDescriptors)
	want, err := exec.Command("bash", "-c", lowered+show).Output()
	check(t, err)
	if got := output(t, Policy{}, show); got != string(want) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	var refused *StartError
	missing := Process{Path: "/no/such/program", Dir: "/", Core: cpu.Any}
	if err := Run(missing, Policy{}, wait); !errors.As(err, &refused) || !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing program gives %v", err)
	}
}

func TestWarningNamesWhatLandlockLacks(t *testing.T) {
	gaps := []string{"move or link", "O_TRUNC", "ioctl", "signal"}
	for version, lacking := range map[int]int{1: 4, 2: 3, 3: 2, 4: 2, 5: 1, 6: 0, 9: 0} {
		warning := strings.Join(missingInLandlock(version), "")
		for i, gap := range gaps {
			if strings.Contains(warning, gap) != (i >= len(gaps)-lacking) {
				t.Errorf("version %d is wrong about %q: %s", version, gap, warning)
			}
		}
	}
}

// Package sandbox starts a program so that it cannot damage the user's files, use the network, or outlive its parent.
package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/base/parallel"
	"github.com/sieverw/sieverw/internal/run/sandbox/internal/spawn"
)

// Policy says what a program may do.
type Policy struct {
	Writable []string `json:"writable,omitempty"` // files and folders that it may change
	Network  bool     `json:"network,omitempty"`
	Memory   uint64   `json:"memory"` // bytes; 0 for no limit

	// Temporary is a folder that the program gets in place of /tmp, where the kernel allows that.
	Temporary string `json:"-"`
	// Visible are paths that the program needs. Those under /tmp stay where they are, and read-only.
	Visible []string `json:"-"`
	// StandIns gives, by path, files that the program gets in place of others. They need a namespace.
	StandIns map[string]string `json:"-"`
	// OneGroup keeps all that the program starts in its process group.
	OneGroup bool `json:"-"`
	// Tethered has that group killed if we die. A fork server sees to its runs itself.
	Tethered bool `json:"-"`
	// Supervised lists system calls that wait for an answer from whoever reads Box.Calls. It decides about sockets, in place of Network.
	Supervised []uint32 `json:"-"`
	// OwnNetwork gives the program a network namespace, in which there is only the loopback. See NetworkError.
	OwnNetwork bool `json:"-"`
}

// Places returns all that the program may change, but for the devices that take any bytes.
func (p Policy) Places() []string {
	paths := slices.AppendSeq(slices.Clone(p.Writable), maps.Values(p.StandIns))
	if p.Temporary != "" {
		paths = append(paths, p.Temporary)
	}
	return paths
}

// allowsWriting reports whether the user has allowed writing to a path that has no links in it.
func (p Policy) allowsWriting(path string) bool {
	return slices.ContainsFunc(p.Writable, func(allowed string) bool {
		rest, err := filepath.Rel(resolved(allowed), path)
		return err == nil && filepath.IsLocal(rest)
	})
}

// Process is what to start.
type Process struct {
	Path   string
	Args   []string
	Env    []string
	Dir    string
	Files  []*os.File
	Core   int // or cpu.Any
	Traced bool
	// Reserves says that the program maps far more memory than it uses, so that Policy.Memory cannot bind it.
	Reserves bool
}

// Child is a started process. It leads a process group.
type Child = spawn.Child

// Box is a thread under a policy, from which any number of processes can be started. One goroutine uses it at a time.
type Box struct {
	policy   Policy
	private  *namespace // nil where the program sees the real /tmp
	lifeline *lifeline  // nil unless it is tethered
	calls    Calls      // -1 unless some are supervised
	jobs     chan func()
}

// Open makes a box.
func Open(policy Policy) (*Box, error) {
	b := &Box{policy: policy, calls: -1, jobs: make(chan func())}
	go b.serve()
	if err := b.contain(); err != nil {
		b.Close()
		return nil, fmt.Errorf("cannot contain the program: %w", err)
	}
	return b, nil
}

func (b *Box) contain() (err error) {
	if NamespaceError() == nil { // or else Missing warns of it
		b.private, err = newNamespace(b.policy)
	}
	if err != nil {
		return fmt.Errorf("%w; if /tmp is in the way, share it with --allow-write /tmp", err)
	}
	return b.do(b.restrict)
}

// serve runs the jobs on one thread. The restrictions bind only that thread and its children.
// It is never unlocked, so it ends with the goroutine.
func (b *Box) serve() {
	runtime.LockOSThread()
	if unix.Gettid() != os.Getpid() {
		for job := range b.jobs {
			job()
		}
		return
	}
	// The main thread cannot end, so it is kept busy while another is found.
	defer runtime.UnlockOSThread()
	done := make(chan struct{})
	go func() {
		defer close(done)
		b.serve()
	}()
	<-done
}

func (b *Box) do(job func() error) error {
	done := make(chan error, 1)
	b.jobs <- func() { done <- parallel.Catch(job) }
	return <-done
}

func (b *Box) restrict() (err error) {
	const noRandomization = 0x0040000
	// Some containers refuse this. Addresses then vary, which only costs exact repeats.
	_, _, _ = unix.RawSyscall(unix.SYS_PERSONALITY, noRandomization, 0, 0)
	if b.policy.Tethered {
		b.lifeline, err = newLifeline()
	}
	err = errors.Join(err, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), restrictFiles(b.policy), restrictCalls(b.policy))
	if err == nil && len(b.policy.Supervised) > 0 {
		b.calls, err = supervise(b.policy.Supervised)
	}
	return err
}

// Run starts a process and calls attend on the thread that started it, as ptrace needs.
func (b *Box) Run(p Process, attend func(Child) error) error {
	return b.do(func() error {
		child, err := b.launch(p)
		if err != nil {
			return err
		}
		defer child.Close()
		b.lifeline.tie(child.ID)
		return attend(child)
	})
}

// Close ends the thread, which kills the processes that it started.
func (b *Box) Close() {
	close(b.jobs)
	b.private.close()
	b.lifeline.close()
	b.calls.close()
}

// Run starts one process in a box of its own, and calls attend with its id. The process is killed when attend returns.
func Run(p Process, policy Policy, attend func(pid int) error) error {
	b, err := Open(policy)
	if err != nil {
		return err
	}
	defer b.Close()
	return b.Run(p, func(child Child) error { return attend(child.ID) })
}

// Missing says which protections this kernel lacks.
func Missing() []string {
	missing := missingInLandlock(landlockVersion())
	if !hasSeccomp() {
		missing = append(missing, "this kernel has no seccomp filters, so the program can use the network")
	}
	if err := NamespaceError(); err != nil {
		missing = append(missing, fmt.Sprintf("the program gets no /tmp of its own, as the kernel refuses a namespace (%v); "+
			"tmpfile will fail, unless you give --allow-write /tmp", err))
	}
	return missing
}

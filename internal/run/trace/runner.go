package trace

import (
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/peer"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// scrutiny says how closely a run is followed.
type scrutiny int

const (
	unheard     scrutiny = iota // only its end is seen
	heard                       // and its standard error
	signalsOnly                 // and, under ptrace, its faults
	everyCall                   // and its system calls
)

// tracingCost is how many times longer a run may take under ptrace.
const tracingCost = 4

// Linger is how long a patient peer waits before it hangs up: a little more than the snapshot waits for a timer.
const Linger = 150 * time.Millisecond

// request is one run to make.
type request struct {
	build    Build
	input    []byte
	timeout  time.Duration
	scrutiny scrutiny
	loader   string // if set, this loader lists the build's libraries, and nothing is run
	// patient lets a run that ticks over use up its timeout. untilTouch ends a run at its first touch of the input.
	patient, untilTouch bool
	// printed, if set, takes what an unheard run prints, and has its files kept too.
	printed *executor.Streams

	// A traced run needs files and exits, unless it is for a survey.
	files  *files
	exits  CrashExits
	survey *survey
}

func (r request) traced() bool { return r.scrutiny >= signalsOnly }

// result is what one run showed.
type result struct {
	Ending
	stderr        string
	touched, idle bool
	said          *peer.Conversation // nil without a socket
	output        executor.Output
	evidence
}

// runner starts a program again and again. It keeps what is costly to make: the sandbox, and the watch on the input.
type runner struct {
	workspace *executor.Workspace
	box       *sandbox.Box
	peer      *peer.Peer // nil without a socket
	visible   []string   // the paths of builds that the box shows
	null      *os.File
	touch     *touch
	startUp   time.Duration // the longest that a run took to touch its input, or 0 before one has
	haunts    haunts
	wasIdle   bool // the last run

	mutex       sync.Mutex
	interrupted bool
	group       int // of the run in progress, or 0
}

func newRunner(w *executor.Workspace) *runner { return &runner{workspace: w, haunts: haunts{}} }

func (r *runner) close() {
	r.closeBox()
	if r.null != nil {
		_ = r.null.Close()
		r.touch.close()
		r.null = nil
	}
}

func (r *runner) closeBox() {
	if r.box != nil {
		r.peer.Close()
		r.box.Close()
		r.box, r.peer = nil, nil
	}
}

func (r *runner) interrupt() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.interrupted = true
	if r.group != 0 {
		killGroup(r.group)
	}
}

// setGroup notes which processes an interruption must end, and reports whether one has come.
func (r *runner) setGroup(leader int) (interrupted bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.group = leader
	return r.interrupted
}

func killGroup(leader int) { _ = unix.Kill(-leader, unix.SIGKILL) } // it may be gone already

// prepare opens what is not open yet. A build with a new path needs a new box, in which that is visible.
func (r *runner) prepare(build Build) (err error) {
	if r.null == nil {
		r.null, err = os.OpenFile(os.DevNull, os.O_RDWR, 0)
		if err != nil {
			return err
		}
		r.touch = newTouch()
	}
	for _, path := range build.paths() {
		if path != "" && !slices.Contains(r.visible, path) {
			r.visible = append(r.visible, path)
			r.closeBox()
		}
	}
	if r.box == nil {
		policy := r.workspace.Policy
		policy.Memory, policy.Tethered, policy.Visible = 0, true, slices.Concat(policy.Visible, r.visible)
		r.box, r.peer, err = peer.OpenBox(policy, r.workspace.Channel.Socket, true)
	}
	return err
}

func (r *runner) run(asked request) (*result, error) {
	if r.setGroup(0) {
		return nil, executor.ErrInterrupted
	}
	w := r.workspace
	if w.UsesStdin && len(asked.input) == 0 && w.Channel.Extras() == 0 && r.startUp == 0 && asked.loader == "" {
		// Reading nothing is no event, so another input has to show how long the start takes.
		if _, err := r.run(request{build: asked.build, input: []byte("\n"), untilTouch: true}); err != nil {
			return nil, err
		}
	}
	defer w.Hold()()
	if err := w.Reset(asked.input); err != nil {
		return nil, err
	}
	if err := r.prepare(asked.build); err != nil {
		return nil, err
	}
	streams, err := r.openStreams(asked)
	if err != nil {
		return nil, err
	}
	r.touch.expect(w, streams.feed, r.peer)
	r.beginSession(asked)
	ran := &result{}
	err = r.box.Run(r.process(asked, streams.files), func(child sandbox.Child) error {
		r.attend(child, asked, ran)
		return nil
	})
	ran.stderr = streams.close()
	if r.peer != nil {
		ran.said = r.peer.End()
	}
	if r.setGroup(0) {
		return nil, executor.ErrInterrupted
	}
	if asked.printed != nil {
		ran.output = w.Output(asked.printed, asked.input)
	}
	if err == nil && (asked.scrutiny != unheard || asked.printed != nil) {
		err = w.Reset(nil) // an executor may share the workspace
	}
	return ran, err
}

func (r *runner) beginSession(asked request) {
	if r.peer == nil {
		return
	}
	script := peer.Script{Messages: r.workspace.Parts(asked.input)}
	if asked.patient {
		script.Linger = Linger
	}
	r.peer.Begin(script)
}

func (r *runner) process(asked request, files []*os.File) sandbox.Process {
	p := r.workspace.ProcessFor(asked.build.Path, asked.input)
	p.Env, p.Files, p.Traced = asked.build.Env(p.Env), files, asked.traced()
	if asked.loader != "" {
		p.Path, p.Args = asked.loader, []string{asked.loader, "--list", withoutLinks(asked.build.Path)}
	}
	return p
}

// attend sees a run to its end, and leaves none of its processes.
func (r *runner) attend(child sandbox.Child, asked request, into *result) {
	if r.setGroup(child.ID) {
		killGroup(child.ID)
	}
	limits := r.newWatch(child, asked)
	var status unix.WaitStatus
	if asked.traced() {
		status, into.evidence = follow(limits, asked, r.workspace.Policy)
	} else {
		limits.await()
		killGroup(child.ID)
		r.setGroup(0) // once the leader is reaped, its id may be another's
		status = child.Wait()
		r.startUp = max(r.startUp, limits.startUp)
	}
	into.touched = limits.startUp > 0
	switch {
	case limits.woken, status.Signal() == unix.SIGKILL && limits.cutShort():
		into.TimedOut, into.OutOfMemory, into.idle = limits.timedOut, limits.outOfMemory, limits.idle
	case status.Exited():
		into.Exit = status.ExitStatus()
	default:
		into.Exit, into.Signal = -1, status.Signal()
	}
	r.wasIdle = into.idle
}

func (r *runner) newWatch(child sandbox.Child, asked request) *watch {
	w := &watch{
		child: child, touch: r.touch, input: r.workspace.Input, memory: r.workspace.Policy.Memory,
		timeout: asked.timeout, allowance: r.allowance(asked), untilTouch: asked.untilTouch,
		leastPause: longestPause, idleness: idleness{haunts: r.haunts, patient: asked.patient},
	}
	switch {
	case asked.untilTouch: // a run that only waits will never touch it
		w.idleness.haunts = haunts{}
	case r.workspace.Channel.Words() > 0: // no touch of those is seen
	case r.workspace.UsesStdin && len(r.workspace.MainPart(asked.input)) == 0 && len(r.workspace.Extras) == 0:
		w.unseenTouch = r.startUp
	default:
		w.unseenTouch = w.allowance
	}
	if r.wasIdle || r.peer != nil || asked.untilTouch || r.touch.feed.isFlowing() {
		w.leastPause = shortPause
	}
	return w
}

// allowance is how long a run may go without being seen to touch its input, before its timeout starts all the same.
func (r *runner) allowance(asked request) time.Duration {
	const (
		unknown   = 30 * time.Second // as the executors allow
		unwatched = 3 * time.Second  // where no touch can be seen, every hang costs this
		slack     = time.Second
		variation = 4
	)
	switch {
	case asked.loader != "":
		return 0
	case !r.touch.works():
		return unwatched
	case r.startUp == 0:
		return unknown
	case asked.traced():
		return tracingCost*variation*r.startUp + slack
	}
	return variation*r.startUp + slack
}

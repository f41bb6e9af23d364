package peer

import (
	"time"

	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

const (
	// The pause between two looks at the program is a share of the time since the last move, within these bounds.
	pauseShare, shortPause, longPause = 4, 50 * time.Microsecond, 5 * time.Millisecond
	// patience is how long the peer waits for a program that has read its message to rest, or for one that rests to read it.
	patience = 100 * time.Millisecond
	// A program that has rested for so long, and has not opened the socket, never will.
	hopeless = 3 * time.Second
)

// session is the peer's part in one run.
type session struct {
	script   *Script // nil between runs
	calls    sandbox.Calls
	said     *Conversation
	standIns *standIns
	loopback *loopback // nil without a network
	watch    watch

	link      *link // nil until the two have met
	sent      int
	hasHungUp bool
	isPolled  bool // the program never rests
	progress  Progress
	looked    time.Time
	since     time.Time // of the last call before they met, or of the last move
}

func newSession(socket channel.Socket, box *sandbox.Box, script *Script) *session {
	s := &session{script: script, calls: box.Calls(), said: &Conversation{Turns: []Turn{}}, since: time.Now()}
	s.standIns = newStandIns(socket, s.said)
	if box.HasOwnNetwork() {
		s.loopback = newLoopback(socket, box, s.said)
	}
	return s
}

func (s *session) close() *Conversation {
	if s.link != nil {
		s.link.receive(s.said)
	}
	s.standIns.close()
	s.loopback.close()
	return s.said
}

func (s *session) answer(call *sandbox.Call) {
	s.watch.add(call.Thread)
	if s.link == nil && isSettingUp(call) {
		s.since = time.Now()
	}
	if s.standIns.answer(call, s.loopback != nil) {
		return
	}
	if s.loopback != nil && s.link == nil {
		s.loopback.observe(call)
	}
	call.Pass()
}

func (s *session) isActive() bool { return s.script != nil && !s.progress.IsOver }

func (s *session) pause() time.Duration {
	if !s.isActive() {
		return time.Hour
	}
	return min(max(time.Since(s.since)/pauseShare, shortPause), longPause)
}

// isDue keeps a program that makes many calls from being looked at after each.
func (s *session) isDue() bool {
	if s.link != nil {
		s.link.receive(s.said)
	}
	return s.isActive() && time.Since(s.looked) >= s.pause()
}

func (s *session) step() {
	if s.link == nil {
		s.meet()
	} else {
		s.talk()
	}
	s.standIns.serve(s.link)
	s.looked = time.Now()
}

// look does not take a thread that waits for our answer for one that waits for the network.
func (s *session) look() state {
	state := s.watch.look()
	if s.calls.IsPending() {
		return busy
	}
	return state
}

func (s *session) meet() {
	s.link = s.standIns.takeClient()
	if s.link == nil {
		s.link = s.loopback.takeClient()
	}
	waited := time.Since(s.since)
	hasDoor := s.standIns.doors.isOpen() || s.loopback != nil && s.loopback.doors.isOpen()
	switch {
	case s.link != nil:
		s.look()
	case hasDoor:
		s.isPolled = s.look() == busy
		if !s.isPolled || waited > patience {
			s.call()
		}
	case waited > hopeless && s.look() <= resting:
		s.end()
	}
	if s.link != nil {
		s.said.Met = true
		s.count()
	}
}

func (s *session) call() {
	s.link = s.standIns.call()
	if s.link == nil {
		s.link = s.loopback.call()
	}
}

func (s *session) talk() {
	if !s.link.flush() {
		return
	}
	waited, state := time.Since(s.since), s.look()
	s.link.receive(s.said)
	hasMessage := s.sent < len(s.script.Messages) && !s.link.hasEnded
	isLate, isResting := waited > patience, state == resting
	s.isPolled = s.isPolled && !isResting
	switch {
	case state == gone || !hasMessage && !s.hasHungUp && waited < s.script.Linger:
	case isResting && (isLate || s.link.wasHeard()), isLate && s.isPolled:
		s.move(hasMessage)
	case isLate && (hasMessage || state == busy && s.mayHangUp()) && s.link.wasHeard(): // it may be polling
		s.move(hasMessage)
	}
}

func (s *session) mayHangUp() bool { return !s.hasHungUp && s.link.isStream() }

func (s *session) move(hasMessage bool) {
	switch {
	case hasMessage:
		s.said.add(FromPeer, s.script.Messages[s.sent])
		s.link.send(s.script.Messages[s.sent])
		s.sent++
	case s.mayHangUp():
		s.hasHungUp = true
		s.link.hangUp()
	default:
		s.end()
		return
	}
	s.count()
}

func (s *session) count() {
	s.watch.takeNapsAsUsual()
	s.since = time.Now()
	s.progress.Moves++
	s.progress.Last = s.since
	s.tell()
}

func (s *session) end() {
	s.progress.IsOver = true
	s.tell()
}

func (s *session) tell() {
	if s.script.Progress != nil {
		s.script.Progress(s.progress)
	}
}

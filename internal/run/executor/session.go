package executor

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/run/peer"
)

// This file is for a program whose input comes, or ought to come, on a socket.

// beginSession has the peer talk to the next forked run, which is the only one of its batch. It returns what ends that.
func (e *Executor) beginSession(o Options) (end func()) {
	if e.server == nil { // its death has been told
		return func() {}
	}
	shared, talker := &e.control.Session, e.server.peer
	e.batch.keepFirst()
	shared.Moves, shared.IsOver = 0, 0
	talker.Begin(peer.Script{Messages: e.Workspace.Parts(e.batch.input(0)), Linger: o.Slept, Progress: func(p peer.Progress) {
		atomic.StoreUint32(&shared.Moves, uint32(p.Moves))
		atomic.StoreUint32(&shared.IsOver, flag(p.IsOver))
	}})
	return func() {
		said := talker.End()
		e.said = said
		shared.IsClient |= flag(said.IsClient)
		if !said.Met {
			e.signs.listens, e.signs.connects = said.Listens, said.Connects
		}
	}
}

// IsClient reports whether the program has called its peer, and was not called.
func (e *Executor) IsClient() bool { return e.control.Session.IsClient != 0 }

// socketAdvice names the sockets that the program was seen to use, or is "".
func (s signs) socketAdvice() string {
	isTheSystems := func(place string) bool { return strings.Contains(place, "/nscd/") || place == "unix:/dev/log" }
	verb, places := "listens on", slices.Clone(s.listens)
	if len(places) == 0 {
		verb, places = "connects to", slices.DeleteFunc(slices.Clone(s.connects), isTheSystems)
	}
	if len(places) == 0 {
		return ""
	}
	return fmt.Sprintf("it %s %s, so give --socket %s", verb, strings.Join(places, " and "), places[0])
}

// trySockets starts a program that has asked for a socket in an emulated network, to see which it uses.
// It returns nil if there are none. If it may yet read its input, that too gives nil.
func (e *Executor) trySockets(mayRead bool) error {
	w := e.Workspace
	if !e.signs.madeSocket || !w.Channel.IsZero() {
		return nil
	}
	tried := *w
	tried.Channel.Socket = channel.Socket{Kind: abi.SocketTCP} // no port is 0
	config := e.Config
	config.Workspace = &tried
	other, err := New(config)
	if err != nil {
		return nil
	}
	defer other.Close()
	other.stopsWith = &e.interrupted
	other.setup.Channel.HasMain = flag(mayRead) & e.setup.Channel.HasMain
	if other.startServer() != nil {
		return nil
	}
	other.Add(nil)
	failure, _ := other.takeSnapshot(abi.SnapshotProcess) // after an error there are no signs
	other.observe(nil)
	if advice := other.signs.socketAdvice(); advice != "" && failure != nil && failure.Status != abi.StatusUnsupported {
		return &StartError{What: "never read its input", Next: advice, IsExplained: true, waited: true}
	}
	return nil
}

package replay

import (
	_ "embed"
	"fmt"
	"net/netip"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/peer"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// talkScript repeats a session with no sieverw.
//
//go:embed talk.py
var talkScript []byte

// Script returns a shell script that repeats the crash of a session, and needs only Python. For any other crash it is "".
func (s *Session) Script(crash *trace.Crash, input string) string {
	if crash.Said == nil {
		return ""
	}
	return fmt.Sprintf("#!/bin/sh\n%s <<'END'\n%sEND\n", s.command(crash, input, "-"), talkScript)
}

// meeting returns the first arguments of talkScript. Outside the judge's network, only the loopback is safe to talk to.
func meeting(w *executor.Workspace, said *peer.Conversation) (role, kind, host, port string) {
	role, host = "server", said.Address
	if said.IsClient {
		role = "client"
	}
	if ip, err := netip.ParseAddr(host); w.Channel.Socket.Kind != abi.SocketUnix && (err != nil || !ip.IsLoopback()) {
		host = "127.0.0.1"
	}
	return role, said.Type, host, fmt.Sprint(w.Channel.Socket.Port)
}

func isRelativeSocket(w *executor.Workspace, host string) bool {
	return w.Channel.Socket.Kind == abi.SocketUnix && !filepath.IsAbs(host) && !strings.HasPrefix(host, "@")
}

// talkerArguments returns those as words, for a program that runs in a folder.
func (sh *script) talkerArguments(w *executor.Workspace, said *peer.Conversation, folder string) []string {
	role, kind, host, port := meeting(w, said)
	place := sh.quote(host)
	if isRelativeSocket(w, host) {
		place = folder + "/" + place
	}
	return []string{role, sh.quote(kind), place, port}
}

// startTalker has a program that is about to be started sent the messages of a file. It returns what ends that.
func startTalker(w *executor.Workspace, said *peer.Conversation, messages, folder string) (stop func(), _ error) {
	role, kind, host, port := meeting(w, said)
	talker := exec.Command("python3", "-c", string(talkScript), role, kind, host, port, messages)
	talker.Dir = folder
	if err := talker.Start(); err != nil {
		return nil, fmt.Errorf("%w; install the package python3, which talks to the program", err)
	}
	return func() {
		_ = talker.Process.Kill() // it may have ended
		_ = talker.Wait()
	}, nil
}

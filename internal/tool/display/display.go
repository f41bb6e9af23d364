// Package display shows a running campaign: as a live view on a terminal, and otherwise as log lines.
package display

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/base/text"
)

// Display takes a campaign's progress and events.
type Display interface {
	Progress(*fuzzer.Status)
	Log(string)
	Close()
}

// New returns the display that suits standard error. The live view calls quit when the user asks to stop.
func New(title string, linesOnly bool, quit func()) Display {
	group, err := unix.IoctlGetInt(int(os.Stderr.Fd()), unix.TIOCGPGRP)
	if linesOnly || err != nil || group != unix.Getpgrp() || os.Getenv("TERM") == "dumb" {
		return &lines{next: time.Second}
	}
	return newLive(title, quit)
}

// lines prints progress ever more rarely.
type lines struct {
	began time.Time
	next  time.Duration
	stuck *fuzzer.Branch
}

func (l *lines) Log(event string) { fmt.Fprintln(os.Stderr, event) }
func (l *lines) Close()           {}

func (l *lines) Progress(s *fuzzer.Status) {
	if l.began.IsZero() {
		l.began = time.Now()
	}
	if time.Since(l.began) < l.next {
		return
	}
	l.next += min(l.next, time.Minute)
	l.Log(Line(s))
	if isStuck(s) && (l.stuck == nil || l.stuck.Addr != s.NearestBranch.Addr) {
		l.stuck = s.NearestBranch
		l.Log(strings.Join(Stuck(s), "\n"))
	}
}

func isStuck(s *fuzzer.Status) bool {
	const quiet = 5 // seconds; while new edges still come, the nearest branch keeps changing
	return s.NearestBranch != nil && s.QuietSeconds > quiet
}

func percent[N int | uint64](part, whole N) int {
	return int(100 * float64(part) / float64(max(whole, 1)))
}

func elapsed(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(100 * time.Millisecond)
}

func reached(s *fuzzer.Status) (count int) {
	for _, t := range s.Targets {
		if t.Reached {
			count++
		}
	}
	return count
}

// Line sums a status up.
func Line(s *fuzzer.Status) string {
	line := fmt.Sprintf("[%v] %s, %s: %s (%s/s), queue %s, %s", elapsed(s.Seconds), s.State, s.Executor,
		text.Count(s.Runs, "run"),
		text.Number(int64(s.RunsPerSec)), text.Number(s.Queue), text.Count(s.Edges, "edge"))
	if len(s.Targets) > 0 {
		line += fmt.Sprintf("; %d of %d functions tripwired, %d%% of runs tripped; reached %d of %d", s.Tripwired, s.Functions,
			percent(s.TrippedRuns, s.Runs), reached(s), len(s.Targets))
	}
	return line + "; " + findings(s)
}

// findings counts them. "0 crashes" never stands alone while some are unconfirmed.
func findings(s *fuzzer.Status) string {
	words := text.Count(s.Crashes, "crash") + ", " + text.Count(s.Hangs, "hang")
	if s.Unconfirmed > 0 {
		words += ", " + text.Number(s.Unconfirmed) + " unconfirmed"
	}
	if s.UnconfirmedSaved < s.Unconfirmed {
		words += " (" + text.Number(s.UnconfirmedSaved) + " saved)"
	}
	return words
}

// Stuck tells what is in the way of the targets that are not reached, the nearest first. Only that one has its code shown.
func Stuck(s *fuzzer.Status) []string {
	const most = 5 // targets
	blocked := slices.DeleteFunc(slices.Clone(s.Targets), func(t fuzzer.TargetStatus) bool { return t.Blocked == nil })
	slices.SortStableFunc(blocked, func(a, b fuzzer.TargetStatus) int { return cmp.Compare(remoteness(a), remoteness(b)) })
	var shown []string
	for i, t := range blocked[:min(len(blocked), most)] {
		shown = append(shown, text.Safe(t.Name+" is not reached: "+Obstacle(&t.Blocked.Branch)))
		for _, line := range t.Blocked.Disassembly {
			if i == 0 {
				shown = append(shown, "    "+line)
			}
		}
		shown = append(shown, "  "+text.Safe(t.Blocked.Advice))
		if t.Blocked.Input != "" {
			shown = append(shown, "  nearest input: "+text.Safe(t.Blocked.Input))
		}
	}
	if len(blocked) > most {
		shown = append(shown, "status.json and the report have advice on "+text.Count(len(blocked)-most, "more target"))
	}
	if len(blocked) == 0 && s.NearestBranch != nil { // an earlier release wrote this status
		shown = append(shown, text.Safe(Obstacle(s.NearestBranch)))
	}
	return shown
}

func hasWay(b *fuzzer.Branch) bool { return len(b.Disassembly) > 0 || b.Addr != b.Missed }

// Obstacle names a branch that no run has taken.
func Obstacle(b *fuzzer.Branch) string {
	place := fmt.Sprintf("%s+%v in %s", b.Module, b.Addr, cmp.Or(b.Function, "?"))
	if !hasWay(b) {
		return "the way breaks off at " + place
	}
	return fmt.Sprintf("%s never goes to %v, %s from the target", place, b.Missed, text.Count(int(b.Distance), "branch"))
}

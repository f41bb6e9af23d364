package display

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/base/text"
)

// live draws a panel below the events, which scroll by above it.
type live struct {
	program *tea.Program
	done    chan struct{}
}

func newLive(title string, quit func()) *live {
	m := &model{title: text.Safe(title), quit: quit, width: 80}
	l := &live{tea.NewProgram(m, tea.WithOutput(os.Stderr), tea.WithoutSignalHandler(), tea.WithFPS(10)), make(chan struct{})}
	go func() {
		defer close(l.done)
		_, _ = l.program.Run() // without its view, the campaign still runs and prints its summary
	}()
	return l
}

type (
	event   string
	closing struct{}
)

func (l *live) Progress(s *fuzzer.Status) { l.program.Send(s) }
func (l *live) Log(line string)           { l.program.Send(event(line)) }

func (l *live) Close() {
	l.program.Send(closing{})
	<-l.done
}

type model struct {
	title  string
	quit   func()
	width  int
	status *fuzzer.Status
	speeds []float64
	events []string // not yet printed
	ending bool
}

func (m *model) Init() tea.Cmd { return nil }

type printed struct{}

func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	const history = 24
	switch message := message.(type) {
	case tea.KeyPressMsg:
		if key := message.String(); key == "ctrl+c" || key == "q" {
			m.quit()
		}
	case tea.WindowSizeMsg:
		m.width = max(message.Width, 20)
	case *fuzzer.Status:
		if last := m.status; last != nil && message.Seconds > last.Seconds {
			speed := float64(message.Runs-last.Runs) / (message.Seconds - last.Seconds)
			m.speeds = append(m.speeds[max(len(m.speeds)-history, 0):], speed)
		}
		m.status = message
	case event:
		m.events = append(m.events, string(message))
		if len(m.events) == 1 {
			return m, m.next()
		}
	case printed:
		m.events = m.events[1:]
		return m, m.next()
	case closing:
		m.ending = true
		if len(m.events) == 0 {
			return m, tea.Quit
		}
	}
	return m, nil
}

// next prints the events one by one, which keeps their order and loses none at the end.
func (m *model) next() tea.Cmd {
	if len(m.events) > 0 {
		return tea.Sequence(tea.Println(m.events[0]), func() tea.Msg { return printed{} })
	}
	if m.ending {
		return tea.Quit
	}
	return nil
}

func sparkline(values []float64) string {
	bars, line := []rune("▁▂▃▄▅▆▇█"), ""
	for _, value := range values {
		line += string(bars[int(value/(slices.Max(values)+1)*float64(len(bars)))])
	}
	return line
}

// The panel's measures, in columns.
const widestPanel, frameWidth, labelWidth = 100, 4, 10

var (
	plain   = lipgloss.NewStyle()
	dim     = plain.Faint(true)
	good    = plain.Foreground(lipgloss.Green)
	waiting = plain.Foreground(lipgloss.Yellow)
	bad     = plain.Foreground(lipgloss.Red)
)

// livelier returns so many targets. Of more, it takes those that are not reached and have lately come nearer.
func livelier(targets []fuzzer.TargetStatus, most int) []fuzzer.TargetStatus {
	if len(targets) <= most {
		return targets
	}
	lastMove := func(t fuzzer.TargetStatus) float64 {
		if t.Blocked == nil {
			return -1
		}
		return t.Blocked.NearerSeconds
	}
	return slices.SortedStableFunc(slices.Values(targets), func(a, b fuzzer.TargetStatus) int {
		return cmp.Or(cmp.Compare(lastMove(b), lastMove(a)), cmp.Compare(remoteness(a), remoteness(b)))
	})[:most]
}

// approach says how far runs are from a target, and when they last came nearer.
func approach(b *fuzzer.Blocked, now float64) string {
	switch {
	case b == nil:
		return "not yet"
	case !hasWay(&b.Branch):
		return "not yet, and no way is known"
	}
	return fmt.Sprintf("not yet, %s away, nearer %v ago", text.Count(int(b.Distance), "branch"), elapsed(now-b.NearerSeconds).Round(time.Second))
}

func (m *model) View() tea.View { return tea.NewView(m.render()) }

func (m *model) render() string {
	s := m.status
	if s == nil || m.ending {
		return ""
	}
	width := min(m.width, widestPanel) - frameWidth
	rows := []string{plain.Bold(true).Render(text.Shorten(m.title, width)), ""}
	row := func(label string, style lipgloss.Style, format string, args ...any) {
		value := text.Shorten(text.Safe(fmt.Sprintf(format, args...)), width-labelWidth)
		rows = append(rows, dim.Render(fmt.Sprintf("%-*s", labelWidth, label))+style.Render(value))
	}
	row("state", plain, "%s for %v, %s executor, %s", s.State, elapsed(s.Seconds), s.Executor,
		text.Count(s.Workers, "worker"))
	if s.ExecutorReason != "" {
		row("by fork", plain, "%s", s.ExecutorReason)
	}
	row("speed", plain, "%s runs/s, %s in all  %s", text.Number(int64(s.RunsPerSec)), text.Number(s.Runs),
		sparkline(m.speeds))
	row("coverage", plain, "%s of %s, queue %s, last new edge %v ago", text.Number(s.Edges),
		text.Count(s.TotalEdges, "edge"), text.Number(s.Queue), elapsed(s.QuietSeconds))
	if len(s.Targets) > 0 {
		row("tripwired", plain, "%d%% of %s, %d%% of runs trip, %s", percent(s.Tripwired, s.Functions),
			text.Count(s.Functions, "function"),
			percent(s.TrippedRuns, s.Runs), text.Count(s.IndirectEdges, "indirect edge"))
	}
	const shownTargets = 6
	for _, t := range livelier(s.Targets, shownTargets) {
		if t.Reached {
			row("target", good, "reached after %v: %s", elapsed(*t.FirstSeconds), t.Name)
		} else {
			row("target", waiting, "%s: %s", approach(t.Blocked, s.Seconds), t.Name)
		}
	}
	if len(s.Targets) > shownTargets {
		row("", plain, "%d of all %d are reached", reached(s), len(s.Targets))
	}
	style := plain
	if s.Crashes > 0 {
		style = bad
	}
	row("findings", style, "%s", findings(s))
	if isStuck(s) {
		rows = append(rows, "")
		for _, line := range Stuck(s) {
			rows = append(rows, text.Shorten(line, width))
		}
	}
	frame := plain.Border(lipgloss.RoundedBorder()).Padding(0, 1).Width(width + frameWidth)
	return frame.Render(strings.Join(rows, "\n")) + "\n" + dim.Render(" q or Ctrl-C saves and stops") + "\n"
}

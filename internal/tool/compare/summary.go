package compare

import (
	"bytes"
	"cmp"
	"fmt"
	"html/template"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/base/atomicfile"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/tool/chart"
	"github.com/sieverw/sieverw/internal/tool/stats"
)

// Times sums up the times to one event. A trial that failed counts at its budget.
type Times struct {
	Succeeded int       `json:"succeeded"`
	Median    float64   `json:"median_seconds"`
	P         float64   `json:"mann_whitney_p"` // against the first fuzzer
	A12       float64   `json:"a12"`            // the chance that the first fuzzer is sooner
	Seconds   []float64 `json:"seconds"`
}

// Row is one fuzzer on one program.
type Row struct {
	Program    string  `json:"program"`
	Fuzzer     string  `json:"fuzzer"`
	Reach      Times   `json:"reach"`
	Crash      Times   `json:"crash"`
	RunsPerSec float64 `json:"runs_per_sec"`
	Edges      float64 `json:"edges"`
}

// Gain is how many times better the first fuzzer is than another: the geometric mean over the programs.
type Gain struct {
	Against    string  `json:"against"`
	RunsPerSec float64 `json:"runs_per_sec"`
	Edges      float64 `json:"edges,omitempty"` // of the programs with no goal
	Reach      float64 `json:"time_to_reach,omitempty"`
	Crash      float64 `json:"time_to_crash,omitempty"`
}

// Summary is a whole experiment's result.
type Summary struct {
	Version int `json:"version"`
	*Experiment
	Rows   []Row     `json:"rows"`
	Gains  []Gain    `json:"gains"`
	Static []*Static `json:"static,omitempty"`
}

// Summarise needs a result for every trial.
func (r *Run) Summarise() (*Summary, error) {
	s := &Summary{Version: record.Version, Experiment: r.Experiment, Gains: []Gain{}}
	for i := range r.Programs {
		for _, fuzzer := range r.Fuzzers {
			results := make([]*Result, r.Trials)
			for number := range results {
				t := Trial{&r.Programs[i], fuzzer, number}
				results[number] = r.Result(t)
				if results[number] == nil {
					return nil, fmt.Errorf("trial %v has no result; run the same command again", t)
				}
			}
			s.add(r.Programs[i].Name, fuzzer, results)
		}
		if r.Graphs {
			static, err := r.compareGraphs(&r.Programs[i])
			if err != nil {
				return nil, err
			}
			s.Static = append(s.Static, static)
		}
	}
	for peer := 1; peer < len(r.Fuzzers); peer++ {
		s.Gains = append(s.Gains, s.gainAgainst(peer))
	}
	return s, nil
}

// rowsOf returns a program's rows, one for each fuzzer.
func (s *Summary) rowsOf(program int) []Row { return s.Rows[program*len(s.Fuzzers):][:len(s.Fuzzers)] }

func (s *Summary) gainAgainst(fuzzer int) Gain {
	var speed, edges, reach, crash []float64
	for i, p := range s.Programs {
		first, other := s.rowsOf(i)[0], s.rowsOf(i)[fuzzer]
		speed = append(speed, first.RunsPerSec/other.RunsPerSec)
		if p.Target != "" {
			reach = append(reach, other.Reach.Median/first.Reach.Median)
		}
		switch p.Goal {
		case "":
			edges = append(edges, max(first.Edges, 1)/max(other.Edges, 1))
		case "crash":
			crash = append(crash, other.Crash.Median/first.Crash.Median)
		}
	}
	mean := stats.GeometricMean
	return Gain{s.Fuzzers[fuzzer], mean(speed), mean(edges), mean(reach), mean(crash)}
}

func (s *Summary) add(program, fuzzer string, results []*Result) {
	row := Row{Program: program, Fuzzer: fuzzer}
	var speeds, edges []float64
	for _, result := range results {
		row.Reach.add(result.Reach, s.budget.Seconds())
		row.Crash.add(result.Crash, s.budget.Seconds())
		speeds = append(speeds, result.Runs/result.Seconds)
		edges = append(edges, float64(result.Edges))
	}
	row.RunsPerSec, row.Edges = stats.Median(speeds), stats.Median(edges)
	first := row
	if k := len(s.Rows) % len(s.Fuzzers); k > 0 {
		first = s.Rows[len(s.Rows)-k]
	}
	row.Reach.compare(first.Reach)
	row.Crash.compare(first.Crash)
	s.Rows = append(s.Rows, row)
}

func (t *Times) add(seconds *float64, budget float64) {
	if seconds == nil {
		t.Seconds = append(t.Seconds, budget)
		return
	}
	t.Succeeded++
	t.Seconds = append(t.Seconds, *seconds)
}

func (t *Times) compare(first Times) {
	t.Median = stats.Median(t.Seconds)
	t.P = stats.MannWhitney(t.Seconds, first.Seconds)
	t.A12 = stats.A12(t.Seconds, first.Seconds)
}

func (s *Summary) tables() [][][]string {
	rows := [][]string{{
		"Program", "Fuzzer", "Runs/s", "Edges",
		"Reached", "Median", "p", "A12",
		"Crashed", "Median", "p", "A12",
	}}
	for _, row := range s.Rows {
		cells := []string{row.Program, row.Fuzzer, text.Number(int64(row.RunsPerSec)), text.Number(int64(row.Edges))}
		for _, t := range []Times{row.Reach, row.Crash} {
			p, a12 := fmt.Sprintf("%.3f", t.P), fmt.Sprintf("%.2f", t.A12)
			if row.Fuzzer == s.Fuzzers[0] {
				p, a12 = "", ""
			}
			cells = append(cells, fmt.Sprintf("%d/%d", t.Succeeded, s.Trials), fmt.Sprintf("%.2f s", t.Median), p, a12)
		}
		rows = append(rows, cells)
	}
	gains := [][]string{{s.Fuzzers[0] + " against", "Runs/s", "Edges", "Sooner to reach", "Sooner to crash"}}
	for _, g := range s.Gains {
		cells := []string{g.Against}
		for _, ratio := range []float64{g.RunsPerSec, g.Edges, g.Reach, g.Crash} {
			cells = append(cells, strings.TrimPrefix(fmt.Sprintf("%.2f×", ratio), "0.00×"))
		}
		gains = append(gains, cells)
	}
	if s.Graphs {
		return [][][]string{rows, gains, staticTable(s.Static)}
	}
	return [][][]string{rows, gains}
}

// Markdown returns the tables.
func (s *Summary) Markdown() string {
	var out strings.Builder
	for _, table := range s.tables() {
		for i, cells := range table {
			fmt.Fprintf(&out, "| %s |\n", strings.Join(cells, " | "))
			if i == 0 {
				fmt.Fprintf(&out, "|%s\n", strings.Repeat("---|", len(cells)))
			}
		}
		out.WriteString("\n")
	}
	return out.String()
}

// survival draws, for each program with a goal, the share of trials that have not yet met it.
func (s *Summary) survival() []template.HTML {
	var charts []template.HTML
	for i, p := range s.Programs {
		var lines []chart.Series
		for _, row := range s.rowsOf(i) {
			times, left := row.Reach, 100.0
			if p.Goal == "crash" {
				times = row.Crash
			}
			line := chart.Series{Name: row.Fuzzer, Points: [][2]float64{{0, left}}}
			for _, seconds := range slices.Sorted(slices.Values(times.Seconds))[:times.Succeeded] {
				line.Points = append(line.Points, [2]float64{seconds, left}, [2]float64{seconds, left - 100/float64(s.Trials)})
				left -= 100 / float64(s.Trials)
			}
			line.Points = append(line.Points, [2]float64{s.budget.Seconds(), left})
			lines = append(lines, line)
		}
		if p.Goal != "" || p.Target != "" {
			title := fmt.Sprintf("%s: %% of trials with no %s yet", p.Name, cmp.Or(p.Goal, "reach"))
			charts = append(charts, chart.Lines(title, "seconds", lines...))
		}
	}
	return charts
}

var page = template.Must(template.New("").Parse(`<!doctype html><html lang="en"><meta charset="utf-8">
<title>Comparison</title><style>{{.Style}}</style>
<h1>Comparison</h1><p>{{.Summary.Trials}} trials of {{.Summary.Budget}}, each on one core. A trial that fails counts at its budget.
p is Mann and Whitney's, and A12 the chance that {{index .Summary.Fuzzers 0}} is sooner.</p>
{{range .Tables}}<table>
{{- range $i, $row := .}}<tr>{{range $row}}{{if $i}}<td>{{else}}<th>{{end}}{{.}}{{end}}{{end}}</table><br>{{end}}
{{range .Charts}}{{.}}{{end}}</html>
`))

// Write writes results.json, results.md and results.html.
func (s *Summary) Write(folder string) error {
	var html bytes.Buffer
	return cmp.Or(
		page.Execute(&html, map[string]any{"Style": chart.Style, "Summary": s, "Tables": s.tables(), "Charts": s.survival()}),
		record.Write(folder, "results.json", s),
		atomicfile.Write(filepath.Join(folder, "results.md"), []byte(s.Markdown()), 0o644),
		atomicfile.Write(filepath.Join(folder, "results.html"), html.Bytes(), 0o644))
}

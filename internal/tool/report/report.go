// Package report writes a campaign up: as one HTML file that needs nothing else, and as drcov coverage.
package report

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/tool/chart"
	"github.com/sieverw/sieverw/internal/tool/display"
	"github.com/sieverw/sieverw/internal/tool/inspect"
	"github.com/sieverw/sieverw/internal/tool/replay"
)

// Report is what is known of a campaign.
type Report struct {
	folder   string
	campaign *record.Campaign
	view     *inspect.View
	triage   *replay.Triage
	status   fuzzer.Status
	evidence []int32
}

// New reads a campaign's folder.
func New(folder string, c *record.Campaign, p *program.Program, t *replay.Triage) *Report {
	edges, buckets := record.ReadKnowledge(folder, p)
	r := &Report{folder: folder, campaign: c, triage: t, view: inspect.New(p, target.Restore(p, c.Targets), edges), evidence: p.NewCoverageMap().Evidence(buckets)}
	_ = record.Read(folder, record.StatusFile, &r.status) // without it the counts are zero
	return r
}

func (r *Report) covered(n cfg.Node) bool { return r.evidence[n] != program.NoCounter }

// Drcov lists the blocks that ran, at their places in the original files.
func (r *Report) Drcov() []byte {
	var modules bytes.Buffer
	var blocks []byte
	for _, m := range r.view.Modules {
		span, base := m.Image.Span(), uint64(m.Index)<<32
		fmt.Fprintf(&modules, "%2d, %#016x, %#016x, %#016x, 0x00000000, 0x00000000, %s\n", m.Index, base+span.Start, base+span.End, 0, text.Safe(m.Path))
		for id, b := range m.Blocks {
			if b.Size > 0 && r.covered(r.view.Graph.Node(m.Index, cfg.BlockID(id))) {
				blocks = binary.LittleEndian.AppendUint64(blocks, uint64(b.Addr)-span.Start|uint64(min(b.Size, 0xffff))<<32|uint64(m.Index)<<48)
			}
		}
	}
	return append(fmt.Appendf(nil, "DRCOV VERSION: 2\nDRCOV FLAVOR: sieverw\nModule Table: version 2, count %d\nColumns: id, base, end, entry, checksum, timestamp, path\n%sBB Table: %d bbs\n",
		len(r.view.Modules), &modules, len(blocks)/8), blocks...)
}

// What the page's script knows of a function. The names are short because there may be 50,000.
type node struct {
	Label   string `json:"l"`
	Addr    string `json:"a"`
	State   int    `json:"s"` // 0 allowed, 1 tripwired, 2 a target
	Covered int    `json:"c"` // percent of its blocks
	Callees []int  `json:"o,omitempty"`
}

type graph struct {
	Nodes []node `json:"nodes"`
	Way   []int  `json:"way"`
	Focus int    `json:"focus"`
}

func (r *Report) graph() graph {
	g, index := graph{Way: []int{}}, map[cfg.Node]int{}
	for i, f := range r.view.List().Functions {
		m, entry := r.view.Locate(f.Entry)
		n, blocks, covered := node{Label: text.Safe(f.Label), Addr: f.Addr.String()}, int(m.Funcs[m.Blocks[entry].Func].End-entry), 0
		for b := range blocks {
			if r.covered(f.Entry + cfg.Node(b)) {
				covered++
			}
		}
		if n.Covered = (100*covered + blocks - 1) / blocks; f.Target {
			n.State, g.Focus = 2, i
		} else if f.Tripwired {
			n.State = 1
		}
		if index[f.Entry], g.Nodes = i, append(g.Nodes, n); m.Main == entry && len(r.view.Targets) == 0 {
			g.Focus = i
		}
	}
	for _, call := range r.view.Calls() {
		g.Nodes[index[call[0]]].Callees = append(g.Nodes[index[call[0]]].Callees, index[call[1]])
	}
	for _, n := range r.view.Way() {
		if i, ok := index[r.view.Graph.Entry(n)]; ok && (len(g.Way) == 0 || g.Way[len(g.Way)-1] != i) {
			g.Way, g.Focus = append(g.Way, i), i
		}
	}
	return g
}

// timeline reads AFL++'s plot_data.
func (r *Report) timeline() (edges, speed chart.Series) {
	const timeColumn, speedColumn, edgesColumn = 0, 10, 12
	data, _ := os.ReadFile(filepath.Join(r.folder, corpus.Instance, "plot_data")) // without it the charts are empty
	edges.Points = [][2]float64{{0, 0}}
	for line := range strings.Lines(string(data)) {
		fields := strings.Split(strings.TrimSpace(line), ", ")
		number := func(column int) float64 {
			value, _ := strconv.ParseFloat(fields[column], 64)
			return value
		}
		if len(fields) > edgesColumn && line[0] != '#' {
			edges.Points = append(edges.Points, [2]float64{number(timeColumn), number(edgesColumn)})
			speed.Points = append(speed.Points, [2]float64{number(timeColumn), number(speedColumn)})
		}
	}
	return edges, speed
}

// sample is an input, shown in the page and offered for saving.
type sample struct {
	Name, Dump string
	Size       int
	Data       []byte
}

func readSample(path string) sample {
	const shown, offered = 256, 1 << 20
	data, _ := os.ReadFile(path)
	s := sample{Name: filepath.Base(path), Dump: hex.Dump(data[:min(len(data), shown)]), Size: len(data)}
	if len(data) <= offered {
		s.Data = data
	}
	return s
}

func (r *Report) samples(kind corpus.Kind) []sample {
	const most = 3
	var samples []sample
	for _, name := range corpus.List(r.folder, kind) {
		if len(samples) < most {
			samples = append(samples, readSample(filepath.Join(corpus.Dir(r.folder, kind), name)))
		}
	}
	return samples
}

// HTML returns the page.
func (r *Report) HTML() ([]byte, error) {
	edges, speed := r.timeline()
	var page bytes.Buffer
	err := pageTemplate.Execute(&page, map[string]any{
		"Name": r.view.Modules[0].Name, "Campaign": r.campaign, "Status": &r.status, "Graph": r.graph(), "Groups": r.triage.Groups,
		"Command": text.Command(append([]string{r.view.Modules[0].Name}, r.campaign.Invocation.Args...)...),
		"Stuck":   display.Stuck(&r.status), "Reached": r.samples(corpus.Reached), "Hangs": r.samples(corpus.Hangs),
		"Coverage": chart.Lines("Edges covered", "seconds", edges), "Speed": chart.Lines("Runs per second", "seconds", speed),
	})
	return page.Bytes(), err
}

// Package report writes a campaign up: as one HTML file that needs nothing else, and as drcov coverage.
package report

import (
	"bytes"
	"fmt"
	"html/template"
	"math"
	"path/filepath"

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
	session  *replay.Session
	triage   *replay.Triage
	evidence []int32
}

// New reads a campaign's folder.
func New(folder string, c *record.Campaign, s *replay.Session, t *replay.Triage) *Report {
	p := s.Program
	edges, buckets := record.ReadKnowledge(folder, p)
	return &Report{
		folder: folder, campaign: c, session: s, triage: t,
		view: inspect.New(p, target.Restore(p, c.Targets), edges), evidence: p.NewCoverageMap().Evidence(buckets),
	}
}

func (r *Report) covered(n cfg.Node) bool { return r.evidence[n] != program.NoCounter }

// A page has at most 32 MiB, so that a browser opens it and mail takes it. The rest is for its targets and charts.
const (
	textRoom  = 6 << 20 // for what is said of findings
	inputRoom = 7 << 20 // for the inputs that it offers for saving
	graphRoom = 8 << 20 // for the call graph
)

// page is what the template shows.
type page struct {
	Name, Command string
	Modules       []module
	Status        fuzzer.Status
	Targets       []row
	IsAudit       bool
	Triage        *replay.Triage

	Groups, Unconfirmed, NotRepeated, Hangs []template.HTML

	Coverage, Speed template.HTML
	Graph           graph
	LeftOut         []string
}

type module struct {
	Name string
	record.Identity
}

// HTML returns the page, and what it leaves out.
func (r *Report) HTML() (html []byte, leftOut []string, err error) {
	name := r.view.Shown()[0].Name
	p := &page{
		Name: name, Command: text.Command(append([]string{name}, r.campaign.Invocation.Args...)...),
		Triage: r.triage,
	}
	for _, m := range r.view.Shown() {
		p.Modules = append(p.Modules, module{m.Name, record.Identify(m.Image)})
	}
	if err := r.addFindings(p); err != nil {
		return nil, nil, err
	}
	r.addProgress(p)
	if err := r.addTargets(p); err != nil {
		return nil, nil, err
	}
	whole := r.graph()
	p.Graph = whole.within(graphRoom)
	if missing := len(whole.Nodes) - len(p.Graph.Nodes); missing > 0 {
		p.LeftOut = append(p.LeftOut, text.Count(missing, "function")+" of the call graph")
	}
	var out bytes.Buffer
	err = pageTemplate.Execute(&out, p)
	return out.Bytes(), p.LeftOut, err
}

func (r *Report) addFindings(p *page) error {
	const all, few = math.MaxInt, 3
	s, t := &sections{textRoom: textRoom, inputRoom: inputRoom}, r.triage
	itself := func(path string) string { return path }
	p.Groups = list(s, "group", "causes of crashes", t.Groups, all, func(g *replay.Group) string { return g.Inputs[0] })
	p.Unconfirmed = list(s, "unconfirmed", "unconfirmed findings", t.Unconfirmed, all,
		func(u replay.Unconfirmed) string { return u.Input })
	p.NotRepeated = list(s, "input", "crashes that did not repeat", t.NotRepeated, all, itself)
	p.Hangs = list(s, "input", "inputs that hang", r.paths(corpus.Hangs), few, itself)
	p.LeftOut = s.leftOut
	if s.withheld > 0 {
		p.LeftOut = append(p.LeftOut, "the bytes of "+text.Count(s.withheld, "large input"))
	}
	return s.err
}

func (r *Report) paths(kind corpus.Kind) []string {
	names := corpus.List(r.folder, kind)
	for i, name := range names {
		names[i] = filepath.Join(corpus.Dir(r.folder, kind), name)
	}
	return names
}

func (r *Report) addProgress(p *page) {
	if err := record.Read(r.folder, record.StatusFile, &p.Status); err != nil {
		p.LeftOut = append(p.LeftOut, fmt.Sprintf("the campaign's counts, which show as 0 (%v)", err))
	}
	p.IsAudit = display.IsAudit(&p.Status)
	edges, speed, err := r.timeline()
	if err != nil {
		p.LeftOut = append(p.LeftOut, fmt.Sprintf("the progress over time (%v)", err))
	}
	p.Coverage = chart.Lines("Edges covered", "seconds", edges)
	p.Speed = chart.Lines("Runs per second", "seconds", speed)
}

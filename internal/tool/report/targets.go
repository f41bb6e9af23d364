package report

import (
	"html/template"
	"path/filepath"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/tool/display"
)

// The room for the details of targets, their proofs and ways, and for the proofs that can be saved.
const detailRoom, proofRoom = 5 << 20, 2 << 20

// row is a target in the table.
type row struct {
	fuzzer.TargetStatus
	Rank              int // in the order of the worst first
	Function, Control string
	Detail            template.HTML // its proof, or the way to it
}

// own returns where an input of the status lies now. The folder may have moved.
func (r *Report) own(kind corpus.Kind, path string) string {
	return filepath.Join(corpus.Dir(r.folder, kind), filepath.Base(path))
}

func (r *Report) addTargets(p *page) error {
	s, ways, left := &sections{textRoom: detailRoom, inputRoom: proofRoom}, r.newWayFinder(), 0
	for rank, i := range display.WorstFirst(p.Status.Targets) {
		t := row{TargetStatus: p.Status.Targets[i], Rank: rank + 1}
		if t.Call != nil {
			t.Function = t.Call.Function
		}
		if t.Call != nil && t.Reached {
			t.Control = display.Control(t.Call)
		}
		hasDetail := t.Input != ""
		if hasDetail {
			t.Detail = s.add("input", t, r.own(corpus.Reached, t.Input))
		} else if t.Blocked != nil && i < len(r.view.Targets) && r.view.Targets[i].Name == t.Name {
			way, err := ways.wayTo(r.view.Targets[i], t.Blocked)
			if err != nil {
				return err
			}
			hasDetail, t.Detail = way != nil, s.addText("way", way)
		}
		if hasDetail && t.Detail == "" {
			left++
		}
		p.Targets = append(p.Targets, t)
	}
	if left > 0 {
		p.LeftOut = append(p.LeftOut, "the proofs and the ways of "+text.Count(left, "target"))
	}
	return s.err
}

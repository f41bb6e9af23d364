package report

import (
	"bytes"
	"html/template"
	"math"

	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/tool/patch"
)

// listedChanges is how many have their instructions in the page. At most, those take the room of a call graph.
const listedChanges = 400

type patchPage struct {
	*patch.Result
	Sections []template.HTML
	Listed   []*patch.Change
	LeftOut  []string
}

// difference is what its section shows.
type difference struct {
	*patch.Difference
	Cause, Verdict string
}

// Patch returns the page on the test of a patch, and what it leaves out.
func Patch(r *patch.Result) (html []byte, leftOut []string, err error) {
	var all []difference
	for _, d := range r.Differences {
		all = append(all, difference{d, r.Cause(d), r.Verdict(d)})
	}
	s := &sections{textRoom: textRoom, inputRoom: inputRoom}
	p := patchPage{Result: r, Listed: r.Changes[:min(len(r.Changes), listedChanges)]}
	p.Sections = list(s, "difference", "differences", all, math.MaxInt, func(d difference) string { return d.Input })
	p.LeftOut = s.leftOut
	if missing := len(r.Changes) - len(p.Listed); missing > 0 {
		p.LeftOut = append(p.LeftOut, "the instructions of "+text.Count(missing, "change"))
	}
	if s.err != nil {
		return nil, nil, s.err
	}
	var out bytes.Buffer
	err = patchTemplate.Execute(&out, p)
	return out.Bytes(), p.LeftOut, err
}

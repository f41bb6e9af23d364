package report

import (
	_ "embed"
	"encoding/base64"
	"html/template"

	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/base/hexview"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/run/trace"
	"github.com/sieverw/sieverw/internal/tool/chart"
	"github.com/sieverw/sieverw/internal/tool/display"
	"github.com/sieverw/sieverw/internal/tool/replay"
	"github.com/sieverw/sieverw/internal/tool/severity"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed patch.html
	patchSource string
	//go:embed graph.js
	graphScript string
	//go:embed table.js
	tableScript string
)

// shownFrames is how much of a stack the page has. Only runaway recursion is deeper.
const shownFrames = 64

// brief makes a name fit for the page. C++ gives some of thousands of characters.
func brief(name string) string {
	const longest = 200
	return text.Shorten(text.Safe(name), longest)
}

var pageTemplate = template.Must(template.New("report").Funcs(template.FuncMap{
	"style":    func() template.CSS { return chart.Style },
	"script":   func() template.JS { return template.JS(graphScript + tableScript) },
	"safe":     text.Safe,
	"brief":    brief,
	"obstacle": func(b fuzzer.Branch) string { return text.Safe(display.Obstacle(&b)) },
	"caveat":   func() string { return severity.Caveat },
	"rows":     func(s *replay.Specimen) []hexview.Row { return hexview.Rows(s.Data, s.Marks()) },
	"some":     func(names []string) string { return text.Safe(text.Some(names)) },
	"shorten":  text.Shorten,
	"frames":   func(stack []trace.Frame) []trace.Frame { return stack[:min(len(stack), shownFrames)] },
	"count":    text.Count[int],
	"changes":  replay.DescribeChanges,
	"number": func(n any) string {
		switch n := n.(type) {
		case float64:
			return text.Number(int64(n))
		case uint64:
			return text.Number(n)
		case int64:
			return text.Number(n)
		case int:
			return text.Number(n)
		}
		return ""
	},
	"seconds": func(s *float64) float64 { return *s },
	"download": func(data []byte) template.URL {
		return template.URL("data:application/octet-stream;base64," + base64.StdEncoding.EncodeToString(data))
	},
}).Parse(pageSource))

var patchTemplate = template.Must(pageTemplate.New("patch").Parse(patchSource))

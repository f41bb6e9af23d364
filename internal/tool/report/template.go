package report

import (
	_ "embed"
	"encoding/base64"
	"html/template"

	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/tool/chart"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed graph.js
	graphScript string
)

var pageTemplate = template.Must(template.New("report").Funcs(template.FuncMap{
	"style":  func() template.CSS { return chart.Style },
	"script": func() template.JS { return template.JS(graphScript) },
	"safe":   text.Safe,
	"sample": readSample,
	"number": func(n any) string {
		switch n := n.(type) {
		case float64:
			return text.Number(int64(n))
		case uint64:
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

// Package chart draws line charts as inline SVG, and holds the look that the HTML pages share.
package chart

import (
	"fmt"
	"html"
	"html/template"
	"math"
	"strings"

	"github.com/sieverw/sieverw/internal/base/text"
)

// Style is the pages' style sheet.
const Style template.CSS = `
body { font: 15px/1.45 system-ui, sans-serif; color: #1b2230; background: #fff; }
body { max-width: 1120px; margin: 2em auto; padding: 0 1em; }
h2 { border-bottom: 1px solid #d5d9e0; margin-top: 1.6em; } h3, code { overflow-wrap: anywhere; }
pre { background: #f3f5f8; padding: .6em; overflow-x: auto; }
table { border-collapse: collapse; }
td, th { text-align: left; padding: 3px 18px 3px 0; border-bottom: 1px solid #e8ebf0; }
svg.chart { max-width: 100%; } svg.chart text { font-size: 12px; fill: #445; }`

// Series is one line.
type Series struct {
	Name   string
	Points [][2]float64
}

var colours = []string{"#1d4ed8", "#d97706", "#059669", "#dc2626", "#7c3aed", "#0891b2", "#6b7280"}

// roundUp returns a limit of at least value that parts into four round steps.
func roundUp(value float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(max(value, 1e-3))))
	for _, step := range []float64{1, 2, 4, 6, 8} {
		if step*unit >= value {
			return step * unit
		}
	}
	return 10 * unit
}

func label(value float64) string {
	if value >= 1000 {
		return text.Number(int64(value))
	}
	return fmt.Sprintf("%.3g", value)
}

// Lines draws series on axes that start at zero.
func Lines(title, unit string, series ...Series) template.HTML {
	const left, top, width, height, ticks, legendRow = 70.0, 30.0, 450.0, 180.0, 4, 16
	var right, high float64
	for _, s := range series {
		for _, p := range s.Points {
			right, high = max(right, p[0]), max(high, p[1])
		}
	}
	right, high = roundUp(right), roundUp(high)
	var svg strings.Builder
	word := func(x, y float64, anchor, s string) {
		fmt.Fprintf(&svg, `<text x="%.0f" y="%.0f" text-anchor="%s">%s</text>`, x, y, anchor, html.EscapeString(text.Safe(s)))
	}
	fmt.Fprintf(&svg, `<svg class="chart" role="img" width="545" viewBox="0 0 545 %d">`, 250+legendRow*(len(series)/2+1))
	word(left, 16, "start", title)
	word(left+width/2, top+height+34, "middle", unit)
	for i := 0.0; i <= ticks; i++ {
		y := top + height*(1-i/ticks)
		fmt.Fprintf(&svg, `<path d="M%g,%gh%g" stroke="#e1e5eb"/>`, left, y, width)
		word(left-6, y+4, "end", label(high*i/ticks))
		word(left+width*i/ticks, top+height+16, "middle", label(right*i/ticks))
	}
	for i, s := range series {
		colour := colours[i%len(colours)]
		fmt.Fprintf(&svg, `<polyline fill="none" stroke-width="2" stroke="%s" points="`, colour)
		for _, p := range s.Points {
			fmt.Fprintf(&svg, "%.1f,%.1f ", left+width*p[0]/right, top+height*(1-p[1]/high))
		}
		svg.WriteString(`"/>`)
		if x, y := left+float64(i%2)*width/2, top+height+52+float64(i/2*legendRow); s.Name != "" {
			fmt.Fprintf(&svg, `<path d="M%g,%gh16" stroke-width="3" stroke="%s"/>`, x, y-4, colour)
			word(x+22, y, "start", s.Name)
		}
	}
	return template.HTML(svg.String() + "</svg>")
}

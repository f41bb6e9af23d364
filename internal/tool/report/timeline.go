package report

import (
	"bytes"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/base/limited"
	"github.com/sieverw/sieverw/internal/tool/chart"
)

const (
	// maxPlot is the limit of plot_data, which grows by about 100 bytes a minute.
	maxPlot = 256 << 20
	// maxPoints is several for each pixel of a chart.
	maxPoints = 2000
)

// timeline reads AFL++'s plot_data.
func (r *Report) timeline() (edges, speed chart.Series, err error) {
	const timeColumn, speedColumn, edgesColumn = 0, 10, 12
	data, err := limited.ReadFile(filepath.Join(r.folder, corpus.Instance, "plot_data"), maxPlot)
	edges.Points = [][2]float64{{0, 0}}
	rows := bytes.Count(data, []byte("\n"))
	stride := rows/maxPoints + 1
	for line := range bytes.Lines(data) {
		rows--
		if rows%stride != 0 || line[0] == '#' { // counting from the end keeps the last row
			continue
		}
		fields := strings.SplitN(strings.TrimSpace(string(line)), ", ", edgesColumn+2)
		number := func(column int) float64 {
			value, _ := strconv.ParseFloat(fields[column], 64)
			return value
		}
		if len(fields) > edgesColumn {
			edges.Points = append(edges.Points, [2]float64{number(timeColumn), number(edgesColumn)})
			speed.Points = append(speed.Points, [2]float64{number(timeColumn), number(speedColumn)})
		}
	}
	return edges, speed, err
}

// Package hexview shows an input in hex, with the bytes marked that matter.
package hexview

import (
	"fmt"
	"strings"
)

// Mark says how a byte matters.
type Mark int

// The marks. A byte has the highest that holds.
const (
	Plain    Mark = iota
	Bounded       // some changes of it lose the crash
	Steering      // it moves the bad address
	Needed        // every change loses the crash
)

// Marks has them by offset.
type Marks map[int]Mark

const (
	signs = " ~@^" // by mark
	// Legend explains the signs of Text.
	Legend   = "^ cannot change, ~ can change within bounds, @ moves the address"
	rowSize  = 16
	mostRows = 16
)

// Cell is one byte.
type Cell struct {
	Hex, Letter string
	Mark        Mark
}

// Row is some bytes that follow one another. One with no cells stands for those that are left out.
type Row struct {
	Offset int
	Cells  []Cell
}

// Rows returns the first few, and of a longer input the first and then those with marks.
func Rows(data []byte, marks Marks) (rows []Row) {
	for start, shown := 0, 0; start < len(data); start += rowSize {
		row, isMarked := Row{Offset: start}, false
		for at := start; at < min(start+rowSize, len(data)); at++ {
			row.Cells = append(row.Cells, Cell{fmt.Sprintf("%02x", data[at]), letter(data[at]), marks[at]})
			isMarked = isMarked || marks[at] != Plain
		}
		switch {
		case shown < mostRows && (isMarked || start == 0 || len(data) <= rowSize*mostRows):
			rows = append(rows, row)
			shown++
		case rows[len(rows)-1].Cells != nil:
			rows = append(rows, Row{Offset: start})
		}
	}
	return rows
}

func letter(b byte) string {
	if b < ' ' || b > '~' {
		return "."
	}
	return string(rune(b))
}

// Text returns the lines of a view for a terminal, with signs below the marked bytes.
func Text(data []byte, marks Marks) (lines []string) {
	for _, row := range Rows(data, marks) {
		if row.Cells == nil {
			lines = append(lines, "...")
			continue
		}
		var hex, letters, below strings.Builder
		for _, cell := range row.Cells {
			hex.WriteString(cell.Hex + " ")
			letters.WriteString(cell.Letter)
			below.WriteString(strings.Repeat(signs[cell.Mark:cell.Mark+1], len(cell.Hex)) + " ")
		}
		offset := fmt.Sprintf("%04x  ", row.Offset)
		lines = append(lines, fmt.Sprintf("%s%-*s %s", offset, 3*rowSize, &hex, &letters))
		if signs := strings.TrimRight(below.String(), " "); signs != "" {
			lines = append(lines, strings.Repeat(" ", len(offset))+signs)
		}
	}
	return lines
}

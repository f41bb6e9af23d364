package target

import (
	"debug/dwarf"
	"fmt"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/program"
)

var sourceLine = regexp.MustCompile(`^(.+\.[A-Za-z][\w+]*):(\d+)(?::\d+)?$`)

// lineRow is the start of some code for one line.
type lineRow struct {
	file   *sourceFile
	line   int
	addr   cfg.Addr
	module *program.Module
}

type sourceFile struct{ path, base string }

// linesOf reads a module's line table once.
func (r resolver) linesOf(m *program.Module) map[string][]lineRow {
	info := r.debugInfo(m)
	if info.lines == nil && info.data != nil {
		info.lines = map[string][]lineRow{}
		info.readLines(m)
	}
	return info.lines
}

func (d *debugInfo) readLines(m *program.Module) {
	defer func() { _ = recover() }() // debug/dwarf can panic on damaged data; the rows before it stay
	files := map[string]*sourceFile{}
	for units := d.data.Reader(); ; units.SkipChildren() {
		unit, err := units.Next()
		if unit == nil || err != nil {
			return
		}
		lines, _ := d.data.LineReader(unit)
		var row dwarf.LineEntry
		for lines != nil && lines.Next(&row) == nil {
			if row.File == nil || row.EndSequence || !row.IsStmt || m.BlockAt(cfg.Addr(row.Address)) == cfg.NoBlock {
				continue
			}
			file := files[row.File.Name]
			if file == nil {
				file = &sourceFile{path.Clean(row.File.Name), path.Base(row.File.Name)}
				files[row.File.Name] = file
			}
			d.lines[file.base] = append(d.lines[file.base], lineRow{file, row.Line, cfg.Addr(row.Address), m})
		}
	}
}

// sharedTail counts the folders and the name at the end of two paths that are the same.
func sharedTail(a, b string) int {
	as, bs := strings.Split(a, "/"), strings.Split(b, "/")
	n := 0
	for n < len(as) && n < len(bs) && as[len(as)-1-n] == bs[len(bs)-1-n] {
		n++
	}
	return n
}

// rowsOf returns the rows of the files whose paths end most like the given one.
func (r resolver) rowsOf(file string) ([]lineRow, error) {
	if rows := r.rows[file]; rows != nil && len(r.scope) == len(r.Modules) {
		return rows, nil
	}
	var rows []lineRow
	for _, m := range r.scope {
		rows = append(rows, r.linesOf(m)[path.Base(file)]...)
	}
	if len(rows) == 0 {
		return nil, r.noSuchFile(file)
	}
	tails, best := map[*sourceFile]int{}, 0
	for _, row := range rows {
		if tails[row.file] == 0 {
			tails[row.file] = sharedTail(file, row.file.path)
			best = max(best, tails[row.file])
		}
	}
	rows = slices.DeleteFunc(rows, func(row lineRow) bool { return tails[row.file] < best })
	if len(r.scope) == len(r.Modules) {
		r.rows[file] = rows
	}
	return rows, nil
}

func (r resolver) noSuchFile(file string) error {
	var others []string
	for _, m := range r.scope {
		others = slices.AppendSeq(others, maps.Keys(r.linesOf(m)))
	}
	if len(others) == 0 {
		return fmt.Errorf("needs debug data, and none was found%s; "+
			"give its file with --debug-file, or name a function or an address", r.unusedDebugFile())
	}
	return fmt.Errorf("names a file that has no code here; the nearest names are: %s", text.Some(nearest(path.Base(file), others)))
}

func (r resolver) sourceLine(spec string) ([]Place, error) {
	match := sourceLine.FindStringSubmatch(strings.ReplaceAll(spec, `\`, "/"))
	line, _ := strconv.Atoi(match[2]) // one too large to parse matches nothing
	rows, err := r.rowsOf(path.Clean(match[1]))
	if err != nil {
		return nil, err
	}
	var places []Place
	files, blocks := map[string]bool{}, map[cfg.Node]bool{}
	closest, gap := 0, math.MaxInt
	for _, row := range rows {
		if distance := max(row.line-line, line-row.line); distance < gap {
			closest, gap = row.line, distance
		}
		if row.line != line {
			continue
		}
		place, _ := r.placeAt(row.module, row.addr)
		place.IsFunction = false
		if !blocks[place.Node] {
			blocks[place.Node], files[row.file.path] = true, true
			places = append(places, place)
		}
	}
	if len(files) > 1 {
		return nil, fmt.Errorf("is ambiguous; name one of %s", text.Some(slices.Sorted(maps.Keys(files))))
	}
	if len(places) == 0 {
		return nil, fmt.Errorf("has no code of its own; the nearest line that has is %s:%d", match[1], closest)
	}
	return places, nil
}

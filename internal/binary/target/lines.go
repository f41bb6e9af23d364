package target

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"hash/crc32"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/program"
)

var sourceLine = regexp.MustCompile(`^(.+\.[A-Za-z][\w+]*):(\d+)(?::\d+)?$`)

// debugInfo is what a module's own debug data, or a separate file's, says.
type debugInfo struct {
	symbols []image.Symbol
	data    *dwarf.Data
}

func (r resolver) debugInfo(m *program.Module) *debugInfo {
	if r.lines[m] == nil {
		r.lines[m] = &debugInfo{}
		if im := findDebugFile(m, r.debugFiles); im != nil {
			r.lines[m] = &debugInfo{im.Symbols, readDWARF(im.Data)}
		}
	}
	return r.lines[m]
}

func readDWARF(file []byte) (data *dwarf.Data) {
	defer func() { _ = recover() }() // debug/elf can panic on a damaged file, which then has no usable data
	if f, err := elf.NewFile(bytes.NewReader(file)); err == nil {
		data, _ = f.DWARF()
	}
	return data
}

func sectionBytes(im *image.Image, name string) []byte {
	if s := im.Section(name); s != nil {
		return im.File(s.Off, s.Size)
	}
	return nil
}

// findDebugFile looks where gdb does. A file counts only if its build id or its checksum shows that it belongs.
func findDebugFile(m *program.Module, given []string) *image.Image {
	if m.Image.Section(".debug_line") != nil {
		return m.Image
	}
	const noteHeader = 16
	note, link := sectionBytes(m.Image, ".note.gnu.build-id"), sectionBytes(m.Image, ".gnu_debuglink")
	linked, _, _ := bytes.Cut(link, []byte{0})
	names := []string{"", filepath.Base(string(linked)), filepath.Base(m.Path) + ".debug", filepath.Base(m.Path) + ".dbg"}
	if len(note) > noteHeader+1 {
		names = append(names, fmt.Sprintf(".build-id/%x/%x.debug", note[noteHeader:noteHeader+1], note[noteHeader+1:]))
	}
	own := filepath.Dir(m.Path)
	for _, folder := range append(slices.Clone(given), own, own+"/.debug", filepath.Dir(m.File), "/usr/lib/debug", "/usr/lib/debug"+own) {
		for _, name := range names {
			im, err := image.OpenDebug(filepath.Join(folder, name))
			if err != nil || len(im.Symbols) == 0 && im.Section(".debug_line") == nil {
				continue
			}
			sum := crc32.ChecksumIEEE(im.Data)
			if len(note) > 0 && bytes.Equal(note, sectionBytes(im, ".note.gnu.build-id")) ||
				bytes.HasSuffix(link, []byte{byte(sum), byte(sum >> 8), byte(sum >> 16), byte(sum >> 24)}) {
				return im
			}
		}
	}
	return nil
}

// lineRow is the start of some code for one line.
type lineRow struct {
	file  string
	line  int
	place Place
}

func (r resolver) rowsOf(m *program.Module, file string) (rows []lineRow, files []string) {
	defer func() { _ = recover() }() // so can debug/dwarf
	data, base := r.debugInfo(m).data, path.Base(file)
	for units := data.Reader(); ; units.SkipChildren() {
		unit, err := units.Next()
		if unit == nil || err != nil {
			return rows, files
		}
		lines, _ := data.LineReader(unit)
		var row dwarf.LineEntry
		for lines != nil && lines.Next(&row) == nil {
			if row.File == nil || row.EndSequence || !row.IsStmt {
				continue
			} else if name := path.Base(row.File.Name); name != base {
				if len(files) == 0 || files[len(files)-1] != name {
					files = append(files, name)
				}
			} else if place, ok := r.placeAt(m, cfg.Addr(row.Address)); ok {
				place.IsFunction = false
				rows = append(rows, lineRow{path.Clean(row.File.Name), row.Line, place})
			}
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

func (r resolver) sourceLine(spec string) ([]Place, error) {
	match := sourceLine.FindStringSubmatch(strings.ReplaceAll(spec, `\`, "/"))
	file := path.Clean(match[1])
	line, _ := strconv.Atoi(match[2]) // one too large to parse matches nothing
	var rows []lineRow
	var others []string
	hasLines := false
	for _, m := range r.scope {
		if r.debugInfo(m).data != nil {
			own, files := r.rowsOf(m, file)
			rows, others, hasLines = append(rows, own...), append(others, files...), true
		}
	}
	if !hasLines {
		return nil, errors.New("needs debug data, and none was found; give its file with --debug-file, or name a function or an address")
	} else if len(rows) == 0 {
		return nil, fmt.Errorf("names a file that has no code here; the nearest names are: %s", some(nearest(path.Base(file), others)))
	}
	best := sharedTail(file, slices.MaxFunc(rows, func(a, b lineRow) int { return sharedTail(file, a.file) - sharedTail(file, b.file) }).file)
	var places []Place
	var files []string
	closest := -1 << 30
	for _, row := range rows {
		if sharedTail(file, row.file) < best {
			continue
		} else if max(row.line-line, line-row.line) < max(closest-line, line-closest) {
			closest = row.line
		}
		if row.line == line && !slices.ContainsFunc(places, func(p Place) bool { return p.Node == row.place.Node }) {
			places, files = append(places, row.place), append(files, row.file)
		}
	}
	if slices.Sort(files); len(slices.Compact(slices.Clone(files))) > 1 {
		return nil, fmt.Errorf("is ambiguous; name one of %s", some(slices.Compact(files)))
	} else if len(places) == 0 {
		return nil, fmt.Errorf("has no code of its own; the nearest line that has is %s:%d", match[1], closest)
	}
	return places, nil
}

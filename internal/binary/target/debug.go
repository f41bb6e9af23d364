package target

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"github.com/sieverw/sieverw/internal/base/limited"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// maxDebugFile is the limit of a file of debug data, and of what its sections unpack to.
const maxDebugFile = 4 << 30

// debugInfo is what a module's own debug data, or a separate file's, says.
type debugInfo struct {
	symbols []image.Symbol
	data    *dwarf.Data
	lines   map[string][]lineRow // by the base name of their file; nil until a line is asked for
}

// checkDebugFile refuses a file that the user named and that can be no debug data. A folder may hold anything.
func checkDebugFile(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return fmt.Errorf("%w; check the path of the debug file", err)
	case info.IsDir():
		return nil
	case info.Size() > maxDebugFile:
		return fmt.Errorf("%w; name the target by its address", &limited.Error{Path: path, Limit: maxDebugFile})
	case !isELF(path):
		return fmt.Errorf(`%s holds no debug data; name a build with symbols, or its separate debug file`, path)
	}
	return nil
}

// isELF looks only at the start of a file, which may be huge.
func isELF(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	magic := make([]byte, len(elf.ELFMAG))
	_, _ = file.Read(magic) // a shorter file leaves zeros
	return string(magic) == elf.ELFMAG
}

func (r resolver) debugInfo(m *program.Module) *debugInfo {
	if r.debug[m] == nil {
		r.debug[m] = &debugInfo{}
		if im := findDebugFile(m, r.debugFiles); im != nil {
			r.debug[m] = &debugInfo{symbols: im.Symbols, data: readDWARF(im.Data)}
		}
	}
	return r.debug[m]
}

// DebugNames has, by module, the symbol of each function that goes by sub_ and its address without debug files.
type DebugNames map[string]map[string]string

// NamesIn reads those of some files and folders.
func NamesIn(p *program.Program, debugFiles []string) (DebugNames, error) {
	r, err := newResolver(p, debugFiles)
	if err != nil || len(debugFiles) == 0 {
		return nil, err
	}
	names := DebugNames{}
	for _, m := range p.Modules {
		names[m.Name] = map[string]string{}
		for _, s := range r.debugInfo(m).symbols {
			if s.Defined && s.Type == elf.STT_FUNC {
				names[m.Name][fmt.Sprintf("sub_%x", s.Addr)] = program.Demangled(s.Name)
			}
		}
	}
	return names, nil
}

// unusedDebugFile is a remark for an error, if debug files were given and none served.
func (r resolver) unusedDebugFile() string {
	hasSymbols := func(m *program.Module) bool { return len(r.debugInfo(m).symbols) > 0 }
	if len(r.debugFiles) == 0 || slices.ContainsFunc(r.scope, hasSymbols) {
		return ""
	}
	return fmt.Sprintf(" (nothing in %s has this build's id or debug link)", text.Some(r.debugFiles))
}

func readDWARF(file []byte) (data *dwarf.Data) {
	defer func() { _ = recover() }() // debug/elf can panic on a damaged file, which then has no usable data
	f, err := elf.NewFile(bytes.NewReader(file))
	if err != nil {
		return nil
	}
	var unpacked uint64
	for _, s := range f.Sections {
		if s.Flags&elf.SHF_ALLOC == 0 {
			s.Open() // this reads the size of a section that is packed in the old way
			unpacked += min(s.Size, maxDebugFile+1)
		}
	}
	if unpacked <= maxDebugFile {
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
	id, link := m.Image.BuildID(), sectionBytes(m.Image, ".gnu_debuglink")
	linked, _, _ := bytes.Cut(link, []byte{0})
	names := []string{"", filepath.Base(string(linked)), filepath.Base(m.Path) + ".debug", filepath.Base(m.Path) + ".dbg"}
	if len(id) > 1 {
		names = append(names, fmt.Sprintf(".build-id/%x/%x.debug", id[:1], id[1:]))
	}
	own := filepath.Dir(m.Path)
	usual := []string{own, own + "/.debug", filepath.Dir(m.File), "/usr/lib/debug", "/usr/lib/debug" + own}
	for _, folder := range slices.Concat(given, usual) {
		for _, name := range names {
			path := filepath.Join(folder, name)
			if !isELF(path) {
				continue
			}
			im, err := image.OpenDebug(path)
			if err != nil || len(im.Symbols) == 0 && im.Section(".debug_line") == nil {
				continue
			}
			sum := binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(im.Data))
			if len(id) > 0 && bytes.Equal(id, im.BuildID()) || bytes.HasSuffix(link, sum) {
				return im
			}
		}
	}
	return nil
}

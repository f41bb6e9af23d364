// Package mappings reads which files' code a running process has mapped, and where.
package mappings

import (
	"fmt"
	"os"
	"strings"

	"github.com/sieverw/sieverw/internal/binary/image"
)

// Mapping is a part of a process's memory that holds code from a file.
type Mapping struct {
	image.Range
	Offset uint64 // in the file
	Path   string
	Shared bool
}

// List is all that a process has.
type List []Mapping

// Of returns none for a process that is gone, and where there is no /proc.
func Of(pid int) List {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	return parse(string(text))
}

// parse reads lines like "start-end r-xp offset device inode /path".
func parse(text string) List {
	var all List
	for line := range strings.Lines(text) {
		at := strings.IndexByte(line, '/')
		if at < 0 || !strings.Contains(line[:at], "x") {
			continue
		}
		m := Mapping{Path: strings.TrimSuffix(line[at:], "\n")}
		var access string
		if _, err := fmt.Sscanf(line, "%x-%x %s %x", &m.Start, &m.End, &access, &m.Offset); err == nil {
			m.Shared = strings.HasSuffix(access, "s")
			all = append(all, m)
		}
	}
	return all
}

// FileAt returns "" if no file's code is there.
func (all List) FileAt(addr uint64) string {
	for _, m := range all {
		if m.Contains(addr) {
			return m.Path
		}
	}
	return ""
}

package executor

import (
	"fmt"
	"os"
	"strings"
)

// mapping is a part of a process's memory that holds code from a file.
type mapping struct {
	start, end uint64
	path       string
}

type mappings []mapping

// mappingsOf returns none for a process that is gone.
func mappingsOf(pid int) mappings {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	return parseMappings(string(text))
}

// parseMappings reads lines like "start-end r-xp offset device inode /path".
func parseMappings(text string) mappings {
	var all mappings
	for line := range strings.Lines(text) {
		var m mapping
		var access string
		at := strings.IndexByte(line, '/')
		if _, err := fmt.Sscanf(line, "%x-%x %s", &m.start, &m.end, &access); err == nil && at >= 0 && strings.Contains(access, "x") {
			m.path = strings.TrimSuffix(line[at:], "\n")
			all = append(all, m)
		}
	}
	return all
}

// fileAt returns "" if no file's code is there.
func (all mappings) fileAt(addr uint64) string {
	for _, m := range all {
		if m.start <= addr && addr < m.end {
			return m.path
		}
	}
	return ""
}

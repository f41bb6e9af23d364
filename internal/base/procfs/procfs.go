// Package procfs reads what /proc shows of processes that may end at any moment. One that is gone gives nothing, and no error.
package procfs

import (
	"os"
	"strings"
)

// Text returns a file's contents.
func Text(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// Names lists a folder, in the kernel's order.
func Names(path string) []string {
	folder, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	return names
}

// Field returns the first word of a line of /proc/PID/status, other than the first.
func Field(status, name string) string {
	_, rest, _ := strings.Cut(status, "\n"+name+":\t")
	line, _, _ := strings.Cut(rest, "\n")
	word, _, _ := strings.Cut(line, " ")
	return word
}

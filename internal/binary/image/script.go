package image

import (
	"bytes"
	"fmt"
	"regexp"
)

// startingLines find the program that a shell script is there to start, the likeliest way first:
// by exec, or with the script's own arguments.
var startingLines = []*regexp.Regexp{
	regexp.MustCompile(`(?m)^(?:[^#\n]*[;&|)])?\s*(?:\w+=\S*\s+)*exec\s+(?:-a\s+\S+\s+)?"?([a-zA-Z_/.$][^\s;]*?)"?(?:\s|$)`),
	regexp.MustCompile(`(?m)^\s*(?:\w+=\S*\s+)*"?([\w/.$][^\s;=]*?)"?\s[^#\n]*"\$@"\s*$`),
}

// describeScript continues "FILE …" for one that begins with "#!".
func describeScript(data []byte) error {
	const longestName = 200
	line, _, _ := bytes.Cut(data[2:min(len(data), longestName)], []byte("\n"))
	what := fmt.Sprintf("is a script for %q, not an ELF program", bytes.TrimSpace(line))
	const sure = `give "sieverw fuzz" the script, and it names that program and its arguments`
	for _, pattern := range startingLines {
		if matches := pattern.FindAllSubmatch(data, -1); matches != nil {
			name := matches[len(matches)-1][1]
			return fmt.Errorf("%s; rewrite the program that it starts, which seems to be %.*q; to be sure, %s", what, longestName, name, sure)
		}
	}
	return fmt.Errorf("%s; rewrite the program that does its work; %s", what, sure)
}

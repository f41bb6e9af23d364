package target

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/base/limited"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// maxList is the limit of a file of targets: a thousand bytes for each that a campaign can have.
const maxList = abi.MaxTargets << 10

var (
	colourCode = regexp.MustCompile(`(\x1b|\^\[|\\033|\\x1b)\[[0-9;]*[A-Za-z]`)
	// logPrefix is what logs and mail put before a line: times, tags in brackets, quote marks.
	logPrefix = regexp.MustCompile(`^(\s*(\d{4}-\d\d-\d\d[T ][\d:.,]+(Z|[+-][\d:]+)?|\d\d:\d\d:\d\d[\d.,]*|` +
		`\[[^\]]*\]:?|>|[\w.-]+\s+\|)\s+)+`)
	// commentStart is a # after a space, with the word before it.
	commentStart = regexp.MustCompile(`([^\s:]*)\s+#`)
)

// readText reads a file as it was saved or pasted. The advice is for one that is over its limit.
func readText(path string, limit int64, advice string) (string, error) {
	data, err := limited.ReadFile(path, limit)
	if errors.As(err, new(*limited.Error)) {
		return "", fmt.Errorf("%w; %s", err, advice)
	}
	if err != nil {
		return "", fmt.Errorf("%w; check the path", err)
	}
	content := text.Decode(data)
	if strings.Contains(content, "[") { // the search is slow on a large file
		content = colourCode.ReplaceAllString(content, "")
	}
	return content, nil
}

// listedIn reads a file with a target on each line, as AFLGo's BBtargets.txt has them.
func (r resolver) listedIn(path string) ([]Target, error) {
	list, err := readText(path, maxList, "name a file with one target on each line")
	if err != nil {
		return nil, err
	}
	var targets targetSet
	seen := map[string]bool{}
	for i, line := range strings.Split(list, "\n") {
		spec := r.specIn(line)
		if spec == "" || seen[spec] {
			continue
		}
		seen[spec] = true
		if strings.HasPrefix(spec, "file:") {
			return nil, fmt.Errorf("%s:%d: a file of targets cannot name another; give each its own -t", path, i+1)
		}
		if err := r.resolveInto(&targets, spec); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
	}
	if len(targets.list) == 0 {
		return nil, fmt.Errorf("%s lists no target; put one on each line", path)
	}
	return targets.list, nil
}

// specIn returns a line without its log prefix and its comment.
// In a string: target, a # belongs to the text if the program has it after the same word.
func (r resolver) specIn(line string) string {
	const mostMarks = 8 // each costs a search of the program
	line = strings.TrimSpace(logPrefix.ReplaceAllString(line, ""))
	if strings.HasPrefix(line, "#") {
		return ""
	}
	for _, at := range commentStart.FindAllStringSubmatchIndex(line, mostMarks) {
		before, marked := line[:at[3]], []byte(line[at[0]:at[1]])
		holdsMark := func(m *program.Module) bool { return bytes.Contains(m.Image.Data, marked) }
		if !strings.Contains(before, "string:") || at[2] == at[3] || !slices.ContainsFunc(r.Modules, holdsMark) {
			return before
		}
	}
	return line
}

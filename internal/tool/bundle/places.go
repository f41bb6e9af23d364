package bundle

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/base/limited"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/trampolines"
)

// maxTaken is the size of the largest file of the user's that a bundle takes along.
const maxTaken = 1 << 20

var (
	// systemPath matches those that mean the same on any machine.
	systemPath = regexp.MustCompile(`^/(dev|proc|sys|etc|bin|sbin|lib|lib64|usr|run)(/|$)|^/tmp$|^/$`)
	// folders matches those of a path in a sentence.
	folders = regexp.MustCompile(`(^|[\s"'(=])(/[^\s"'\\/]+)+/`)
)

// places gives the script a word for each path of this machine.
type places struct {
	bundle *Bundle
	words  map[string]string
	taken  []string
}

// standIn returns a path that stands for a word.
func (p *places) standIn(word string) string {
	path := fmt.Sprint("/stand-in/", len(p.words))
	p.words[path] = word
	return path
}

// wordFor takes a small file along. For any other path, the script wants a variable.
func (p *places) wordFor(path string) string {
	if word, isKnown := p.words[path]; isKnown {
		return word
	}
	isCaller := filepath.Base(path) == trampolines.CallLibraryName
	if _, err := os.Stat(filepath.Dir(path)); systemPath.MatchString(path) && !isCaller || err != nil { // then it is only text
		return ""
	}
	name := corpus.Label(path)
	word := fmt.Sprintf(`"${PATH_%d:?set it to the path that stands for %s}"`, len(p.words), name)
	info, err := os.Stat(path)
	if err != nil {
		word = `"$work"/` + text.Quote(name)
	} else if info.Mode().IsRegular() {
		if data, err := limited.ReadFile(path, maxTaken); err == nil {
			word = p.bundle.keep(fmt.Sprintf("files/%d/%s", len(p.words), name), data)
			p.note(path, isCaller)
		}
	}
	p.words[path] = word
	return word
}

func (p *places) note(path string, isOurs bool) {
	if !isOurs {
		p.taken = append(p.taken, path)
	}
}

// withoutPaths leaves only the last name of each path that is this machine's own.
func withoutPaths(words string) string {
	return folders.ReplaceAllStringFunc(words, func(match string) string {
		before := folders.FindStringSubmatch(match)[1]
		if systemPath.MatchString(match[len(before):]) {
			return match
		}
		return before
	})
}

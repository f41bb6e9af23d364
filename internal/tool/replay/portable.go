package replay

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sieverw/sieverw/internal/run/trace"
)

// Elsewhere says how a command is to be written for another machine.
type Elsewhere struct {
	// Build has paths that only Word knows.
	Build trace.Build
	// Word returns a word of shell for each whole path in the command, or "" to leave that as it is.
	Word func(path string) string
	// Keep takes a file that the command needs, and returns the word for it.
	Keep func(name string, data []byte) string
	// Checker is the words that the program is run under, or "".
	Checker string
}

// Portable returns a line of shell that runs the input of a file as the campaign did, on another machine.
func (s *Session) Portable(path string, there Elsewhere) (string, error) {
	run, talker := &trace.Crash{Build: there.Build}, ""
	if s.how.Channel.HasSocket() {
		input, err := ReadInput(path)
		if err != nil {
			return "", err
		}
		_, outcome, err := s.Judge.Try(input, s.Timeout)
		if err != nil {
			return "", err
		}
		run.Said, talker = outcome.Said, there.Keep("talk.py", talkScript)
	}
	return s.commandIn(&script{elsewhere: there.Word, name: filepath.Base(s.how.Name), checker: there.Checker}, run, path, talker), nil
}

// wholePath matches one in a word, as in "--rules=/a/b" or in a list with colons.
var wholePath = regexp.MustCompile(`(?:^|[=:,@]|^-\w)(/[^/:,][^:,]*)`)

func (sh *script) quote(word string) string {
	if sh.elsewhere == nil {
		return sh.quoteText(word)
	}
	if strings.HasPrefix(word, "/") {
		return cmp.Or(sh.elsewhere(word), sh.quoteText(word))
	}
	var quoted strings.Builder
	at := 0
	for _, match := range wholePath.FindAllStringSubmatchIndex(word, -1) {
		if other := sh.elsewhere(word[match[2]:match[3]]); other != "" {
			quoted.WriteString(sh.quoteText(word[at:match[2]]) + other)
			at = match[3]
		}
	}
	if at < len(word) || at == 0 {
		quoted.WriteString(sh.quoteText(word[at:]))
	}
	return quoted.String()
}

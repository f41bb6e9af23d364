package mutate

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/sieverw/sieverw/internal/base/text"
)

var entryName = regexp.MustCompile(`^\s*(\w[\w.-]*(@\d+)?)?\s*=?\s*$`)

// ParseDictionary reads AFL's format: on each line "value" or name="value", with \\, \" and \xNN escapes.
// An error starts with the line's number.
func ParseDictionary(data []byte) ([][]byte, error) {
	var tokens [][]byte
	for i, line := range strings.Split(text.Decode(data), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		token, err := parseEntry(line)
		if err != nil {
			return nil, fmt.Errorf(`%d: %w; write each entry as name="value", with \xNN for odd bytes`, i+1, err)
		} else if len(token) > 0 {
			tokens = append(tokens, token)
		}
	}
	return tokens, nil
}

func parseEntry(line string) ([]byte, error) {
	name, value, opened := strings.Cut(line, `"`)
	if !opened || !entryName.MatchString(name) {
		return nil, errors.New("the value does not start with a quote")
	}
	var token []byte
	for i := 0; i < len(value); i++ {
		switch rest := value[i+1:]; {
		case value[i] == '"' && (rest == "" || strings.HasPrefix(strings.TrimSpace(rest), "# ") && !strings.HasSuffix(rest, `"`)):
			return token, nil
		case value[i] != '\\':
			token = append(token, value[i])
		case rest != "" && strings.Contains(`\"nrt`, rest[:1]):
			token, i = append(token, "\\\"\n\r\t"[strings.IndexByte(`\"nrt`, rest[0])]), i+1
		default:
			b, err := strconv.ParseUint(rest[min(1, len(rest)):min(3, len(rest))], 16, 8)
			if err != nil || len(rest) < 3 || rest[0] != 'x' {
				return nil, errors.New("it has an unknown escape")
			}
			token, i = append(token, byte(b)), i+3
		}
	}
	return nil, errors.New("the value does not end with a quote")
}

package mutate

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/sieverw/sieverw/internal/base/text"
)

var entryName = regexp.MustCompile(`^\s*(?:\w[\w.-]*)?(?:@(\d+))?\s*=?\s*$`)

// AllLevels takes every entry of a dictionary.
const AllLevels = math.MaxInt

// ParseDictionary reads AFL's format: on each line "value", name="value" or name@level="value", with \\, \" and
// \xNN escapes.
// It leaves out the entries above a level, and tells skip of each line that it cannot read.
func ParseDictionary(data []byte, level int, skip func(line int, why error)) (tokens [][]byte) {
	number := 0
	for line := range strings.Lines(text.Decode(data)) {
		number++
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		token, ownLevel, err := parseEntry(line)
		if err != nil {
			skip(number, err)
		} else if len(token) > 0 && ownLevel <= level {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

var (
	errUnopened = errors.New("the value does not start with a quote")
	errUnclosed = errors.New("the value does not end with a quote")
	errEscape   = errors.New("it has an unknown escape")
)

func parseEntry(line string) (token []byte, level int, err error) {
	name, value, opened := strings.Cut(line, `"`)
	if !opened {
		return nil, 0, errUnopened
	}
	match := entryName.FindStringSubmatch(name)
	if match == nil {
		return nil, 0, errUnopened
	}
	level, _ = strconv.Atoi(match[1]) // none is 0, and one too large is the highest
	token, err = parseValue(value)
	return token, level, err
}

// parseValue reads what follows the opening quote. As in AFL++, a quote inside the value needs no escape.
func parseValue(value string) (token []byte, err error) {
	endsWithQuote := strings.HasSuffix(value, `"`)
	for value != "" {
		b, size := value[0], 1
		if b == '"' && (len(value) == 1 || !endsWithQuote && strings.HasPrefix(strings.TrimLeft(value[1:], " \t"), "# ")) {
			return token, nil
		}
		if b == '\\' {
			b, size = unescape(value)
		}
		if size == 0 {
			return nil, errEscape
		}
		token = append(token, b)
		value = value[size:]
	}
	return nil, errUnclosed
}

// unescape returns the byte that the escape at the start of s stands for, and the escape's size, which is 0 for
// a bad one.
func unescape(s string) (b byte, size int) {
	const letters, meanings = `\"nrt`, "\\\"\n\r\t"
	const short, long = len(`\n`), len(`\x00`)
	if len(s) >= short && strings.IndexByte(letters, s[1]) >= 0 {
		return meanings[strings.IndexByte(letters, s[1])], short
	}
	if len(s) >= long && s[1] == 'x' {
		if value, err := strconv.ParseUint(s[short:long], 16, 8); err == nil {
			return byte(value), long
		}
	}
	return 0, 0
}

package fuzzer

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/internal/base/limited"
)

// Limits of one dictionary. With more tokens than these hold, each would hardly ever be drawn.
const (
	maxDictionary = 16 << 20 // bytes, also for all of a folder's tokens
	maxTokenFiles = 100_000
)

func (s *subject) readTokens(o *Options, tell *teller) (err error) {
	s.dictionaryFiles = dictionaryFiles(o.Dictionaries)
	s.tokens, err = readDictionaries(o.Dictionaries, tell)
	return err
}

func readDictionaries(names []string, tell *teller) (all [][]byte, _ error) {
	for _, name := range names {
		tokens, err := readDictionary(name, tell.log)
		if err != nil {
			return nil, err
		}
		all = append(all, tokens...)
	}
	return all, nil
}

// cutLevel splits FILE@LEVEL, unless a file has that whole name.
func cutLevel(name string) (path string, level int) {
	at := strings.LastIndexByte(name, '@')
	level, notNumber := strconv.Atoi(name[at+1:])
	if _, err := os.Stat(name); err == nil || at < 0 || notNumber != nil || level < 0 {
		return name, mutate.AllLevels
	}
	return name[:at], level
}

// readDictionary reads a file in AFL's format, or as in AFL++, a folder that holds one token in each file.
func readDictionary(name string, log func(format string, args ...any)) ([][]byte, error) {
	const shown = 5
	const advice = `write each entry as name="value", with \xNN for odd bytes`
	path, level := cutLevel(name)
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return readTokenFolder(path, log)
	}
	data, err := limited.ReadFile(path, maxDictionary)
	if errors.As(err, new(*limited.Error)) {
		return nil, fmt.Errorf("the dictionary %w; check the path after -x", err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the dictionary %s: %s; check the path after -x", path, corpus.Cause(err))
	}
	var first []string
	skipped := 0
	tokens := mutate.ParseDictionary(data, level, func(line int, why error) {
		skipped++
		if skipped <= shown {
			first = append(first, fmt.Sprintf("%s:%d: %v", path, line, why))
		}
	})
	if skipped > 0 && len(tokens) == 0 { // it is some other kind of file
		return nil, fmt.Errorf("%s, and no line gives a token; %s", first[0], advice)
	}
	for _, fault := range first {
		log("warning: skipping %s; %s", fault, advice)
	}
	if skipped > shown {
		log("warning: skipping %d more lines of %s", skipped-shown, path)
	}
	return tokens, nil
}

func readTokenFolder(path string, log func(format string, args ...any)) (tokens [][]byte, err error) {
	names, err := tokenFiles(path)
	if err != nil {
		return nil, err
	}
	room := int64(maxDictionary)
	for _, name := range names {
		file := filepath.Join(path, name)
		if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
			continue
		}
		token, err := limited.ReadFile(file, room)
		switch {
		case errors.As(err, new(*limited.Error)):
			return nil, fmt.Errorf("with %s, the folder of tokens %w; check the path after -x",
				name, &limited.Error{Path: path, Limit: maxDictionary})
		case err != nil:
			log("warning: skipping the token %s: %s", file, corpus.Cause(err))
		case len(token) > 0:
			tokens = append(tokens, token)
			room -= int64(len(token))
		}
	}
	return tokens, nil
}

// tokenFiles lists a folder in order.
func tokenFiles(path string) ([]string, error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the dictionary %s: %s; check the path after -x", path, corpus.Cause(err))
	}
	defer folder.Close()
	names, err := folder.Readdirnames(maxTokenFiles + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(names) > maxTokenFiles {
		return nil, fmt.Errorf("the folder of tokens %s has more than the limit of %d files; check the path after -x",
			path, maxTokenFiles)
	}
	slices.Sort(names)
	return names, nil
}

package fuzzer

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
)

func (s *subject) readDictionaries(o *Options, _ *teller) error {
	for _, path := range o.Dictionaries {
		tokens, err := readDictionary(path)
		if err != nil {
			return err
		}
		s.tokens = append(s.tokens, tokens...)
	}
	return nil
}

// readDictionary reads a file in AFL's format, or as in AFL++, a folder that holds one token in each file.
func readDictionary(path string) (tokens [][]byte, err error) {
	if files, err := os.ReadDir(path); err == nil {
		for _, file := range files {
			if token, err := os.ReadFile(filepath.Join(path, file.Name())); err == nil && len(token) > 0 {
				tokens = append(tokens, token)
			}
		}
		return tokens, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the dictionary %s: %s; check the path after -x", path, corpus.Cause(err))
	}
	tokens, err = mutate.ParseDictionary(data)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", path, err)
	}
	return tokens, nil
}

package target

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/program"
)

var conversion = regexp.MustCompile(`%[-+ #0-9.*hlLqjzt]*[a-zA-Z%]`)

// stringUse is an instruction that names a string.
type stringUse struct {
	text   string
	pieces []string // what is left of the text between its conversions, if it is taken for a printf format
	place  Place
}

// stringTable is a module's uses of strings.
type stringTable struct {
	uses  []stringUse
	exact map[string][]Place // by the text without the spaces around it
}

func (r resolver) stringsOf(m *program.Module) *stringTable {
	if table := r.strings[m]; table != nil {
		return table
	}
	table := &stringTable{exact: map[string][]Place{}}
	for _, mention := range m.Mentions() {
		if s, ok := m.TextAt(mention.Addr); ok {
			place := Place{Node: r.Graph.Node(m.Index, mention.Block), Addr: cfg.Addr(mention.At)}
			trimmed := strings.TrimSpace(s)
			table.uses = append(table.uses, stringUse{s, conversion.Split(trimmed, -1), place})
			table.exact[trimmed] = append(table.exact[trimmed], place)
		}
	}
	r.strings[m] = table
	return table
}

// usersOfString finds the instructions that name a string which is, or else holds, the text.
func (r resolver) usersOfString(wanted string) ([]Place, error) {
	wanted = strings.TrimRight(strings.ReplaceAll(wanted, `\n`, "\n"), "\r\n")
	if wanted == "" {
		return nil, errors.New("has no text; write a message of the program after the colon")
	}
	var places []Place
	for _, m := range r.scope {
		places = append(places, r.stringsOf(m).exact[strings.TrimSpace(wanted)]...)
	}
	if len(places) > 0 {
		return places, nil
	}
	for _, m := range r.scope {
		for _, use := range r.stringsOf(m).uses {
			if strings.Contains(use.text, wanted) || use.prints(wanted) {
				places = append(places, use.place)
			}
		}
	}
	if len(places) == 0 {
		return nil, r.noSuchString(wanted)
	}
	return places, nil
}

// prints reports whether the string, as a printf format, could have given the message.
func (u stringUse) prints(message string) bool {
	const enough = 8 // bytes in common; fewer would match by chance
	matched := 0
	for _, piece := range u.pieces {
		_, rest, found := strings.Cut(message, piece)
		if !found {
			return false
		}
		message = rest
		matched += len(piece)
	}
	return matched >= enough
}

func (r resolver) noSuchString(wanted string) error {
	var texts []string
	for _, m := range r.scope {
		inTable := slices.ContainsFunc(m.Slots(), func(slot program.Slot) bool {
			s, ok := m.TextAt(slot.Addr)
			return ok && strings.Contains(s, wanted)
		})
		if inTable {
			return errors.New("is only in a table of strings, so no instruction stands for it; aim at the code that picks it")
		}
		for _, use := range r.stringsOf(m).uses {
			texts = append(texts, use.text)
		}
	}
	if near := nearest(wanted, texts); len(near) > 0 {
		return fmt.Errorf("is not a string that the code uses; did you mean %q?", near)
	}
	return errors.New("is not a string that the code uses; try a shorter part of it, or add its library with --lib")
}

package inspect

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/binary/program"
)

// Suggestion is an exported function that looks as if it takes a buffer, and leads to the targets if there are any.
type Suggestion struct {
	Function string `json:"function"`
	Call     string `json:"call"` // a guess; "object" stands for the result of an earlier call

	Entry cfg.Node `json:"-"`
	score int
}

// What makes a function likelier to be the one.
const (
	forSize, forText, forName = 3, 1, 2
	forNoObject               = 1
	forKnownWay               = 4
)

var (
	readerName = regexp.MustCompile(`(?i)pars|decod|read|load|from_?mem|feed|inflate|compress|unpack|deseriali|process`)
	choreName  = regexp.MustCompile(`(?i)set_|creat|init|free|destroy|reset`)
)

// Suggest returns the likeliest few for a library with no program.
func (v *View) Suggest() []Suggestion {
	const shown, depth = 8, 5
	if !v.IsLibrary() {
		return nil
	}
	library, t := v.Shown()[0], tracker{v.Program, map[cfg.Node]uses{}}
	var all []Suggestion
	for _, name := range slices.Sorted(maps.Keys(library.Exports)) {
		entry := v.Graph.Node(library.Index, library.Exports[name])
		if len(v.Targets) > 0 && !v.Sound.InLead(entry) {
			continue
		}
		isReader := readerName.MatchString(program.Demangled(name)) && !choreName.MatchString(program.Demangled(name))
		args, score := guessArguments(t.usesOf(entry, depth), isReader)
		if score > 0 && len(v.Targets) > 0 && v.Observed.InLead(entry) {
			score += forKnownWay
		}
		if score > 0 {
			all = append(all, Suggestion{program.Demangled(name), name + "(" + strings.Join(args, ", ") + ")", entry, score})
		}
	}
	slices.SortStableFunc(all, func(a, b Suggestion) int { return cmp.Or(b.score-a.score, len(a.Call)-len(b.Call)) })
	return all[:min(len(all), shown)]
}

// guessArguments gives a score of 0 if none looks like a buffer.
func guessArguments(all uses, isReader bool) (args []string, score int) {
	list := all[:]
	for len(list) > 0 && list[len(list)-1] == 0 {
		list = list[:len(list)-1]
	}
	for _, u := range list {
		switch u &^ used {
		case 0:
			args = append(args, "0")
		case writes:
			args = append(args, "out")
		default:
			args = append(args, "object")
		}
	}
	at, hasSize := findBuffer(list, isReader)
	switch {
	case at < 0:
		return nil, 0
	case hasSize:
		args[at], args[at+1], score = "data", "size", forSize
	default:
		args[at], score = "text", forText
	}
	if isReader {
		score += forName
	}
	if !slices.Contains(args, "object") {
		score += forNoObject
	}
	return args, score
}

// findBuffer looks for bytes that are read, best with a number after them. A reader may only keep the two for later.
func findBuffer(list []use, isReader bool) (at int, hasSize bool) {
	isBytes := func(u use) bool { return u&(readsBytes|writes) == readsBytes }
	for _, fits := range []func(use) bool{isBytes, func(u use) bool { return isReader && u == used }} {
		for i := 0; i+1 < len(list); i++ {
			if fits(list[i]) && list[i+1] == used {
				return i, true
			}
		}
	}
	return slices.Index(list, source), false
}

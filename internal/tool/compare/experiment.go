package compare

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/sieverw/sieverw/internal/base/limited"
	"github.com/sieverw/sieverw/internal/base/text"
)

// Experiment is an experiment file. Its paths count from its own folder.
type Experiment struct {
	Trials   int       `toml:"trials" json:"trials"`
	Budget   string    `toml:"budget" json:"budget"`
	Fuzzers  []string  `toml:"fuzzers" json:"fuzzers"` // the others are compared with the first
	Graphs   bool      `toml:"compare_graphs" json:"-"`
	Programs []Program `toml:"program" json:"-"`

	folder string
	budget time.Duration
}

// Program is one thing to fuzz.
type Program struct {
	Name       string   `toml:"name"`
	Build      string   `toml:"build"`   // a shell command that uses $CC or $CXX, $CFLAGS and $OUT
	Harness    string   `toml:"harness"` // the same, for a persistent-mode harness
	Binary     string   `toml:"binary"`  // in place of Build, where there is no source
	Libraries  []string `toml:"libs"`
	Args       []string `toml:"args"`
	Seeds      string   `toml:"seeds"`
	Target     string   `toml:"target"`
	Goal       string   `toml:"goal"` // reach or crash; with none, a trial uses its whole budget
	HeapChecks bool     `toml:"heap_checks"`
}

// Fuzzers lists the names that an experiment may use.
var Fuzzers = []string{
	"sieverw-on", "sieverw-paper", "sieverw-off",
	"afl", "afl-cmplog", "afl-persistent", "afl-persistent-cmplog",
}

func isPeer(fuzzer string) bool { return strings.HasPrefix(fuzzer, "afl") }

// TrialBudget returns how long one trial fuzzes.
func (e *Experiment) TrialBudget() time.Duration { return e.budget }

// Limits of an experiment.
const (
	maxExperiment = 1 << 20 // bytes
	maxTrials     = 10000
)

// Load reads and checks an experiment file.
func Load(path string) (*Experiment, error) {
	data, err := limited.ReadFile(path, maxExperiment)
	if err != nil {
		return nil, fmt.Errorf("%w; name an experiment file", err)
	}
	folder, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	e, err := parse(text.Decode(data), folder)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", path, err)
	}
	return e, nil
}

// parse gives errors that start with a line's number.
func parse(source, folder string) (*Experiment, error) {
	e := &Experiment{folder: folder}
	var unknown *toml.StrictMissingError
	var malformed *toml.DecodeError
	switch err := toml.NewDecoder(bytes.NewReader([]byte(source))).DisallowUnknownFields().Decode(e); {
	case errors.As(err, &unknown):
		line, _ := unknown.Errors[0].Position()
		return nil, fmt.Errorf("%d: there is no setting %q; see docs/compare.md", line,
			strings.Join(unknown.Errors[0].Key(), "."))
	case errors.As(err, &malformed):
		line, _ := malformed.Position()
		return nil, fmt.Errorf("%d: %s", line, describeMalformed(malformed, source))
	case err != nil:
		return nil, fmt.Errorf("1: %w", err)
	}
	if key, problem := e.check(); problem != "" {
		return nil, fmt.Errorf("%d: %s", lineOf(source, -1, key), problem)
	}
	for i := range e.Programs {
		if key, problem := e.checkProgram(i); problem != "" {
			return nil, fmt.Errorf("%d: %s", lineOf(source, i, key), problem)
		}
	}
	return e, nil
}

var goField = regexp.MustCompile(`cannot decode TOML (.+) into struct field \S+ of type (\S+)`)

// describeMalformed shows the line, since what is wrong with it may be a character that looks right.
func describeMalformed(err *toml.DecodeError, source string) string {
	const shown = 60
	number, _ := err.Position()
	lines := strings.Split(source, "\n")
	line := strings.TrimSpace(lines[min(max(number, 1), len(lines))-1])
	problem := goField.ReplaceAllString(strings.TrimPrefix(err.Error(), "toml: "), "the value is of type $1, and must be $2")
	return fmt.Sprintf("%s: %s; see docs/compare.md", text.Shorten(text.Safe(line), shown), problem)
}

// lineOf finds a key of the nth program, or of the top for -1. A key that is absent gets the line of its table.
func lineOf(source string, program int, key string) int {
	found, current := 1, -1
	for i, line := range strings.Split(source, "\n") {
		name, _, _ := strings.Cut(line, "=")
		if strings.HasPrefix(strings.TrimSpace(line), "[[") {
			current++
			if current == program {
				found = i + 1
			}
		} else if current == program && strings.TrimSpace(name) == key {
			return i + 1
		}
	}
	return found
}

func (e *Experiment) check() (key, problem string) {
	e.budget, _ = time.ParseDuration(e.Budget)
	stranger := slices.IndexFunc(e.Fuzzers, func(name string) bool { return !slices.Contains(Fuzzers, name) })
	switch {
	case e.Trials < 1 || e.Trials > maxTrials:
		return "trials", fmt.Sprint("trials must be a number from 1 to ", maxTrials)
	case e.budget < time.Second:
		return "budget", `budget must be a time of a second or more, such as "60s"`
	case len(e.Fuzzers) == 0 || stranger >= 0 ||
		len(slices.Compact(slices.Sorted(slices.Values(e.Fuzzers)))) < len(e.Fuzzers):
		return "fuzzers", "fuzzers must list, once each, some of " + strings.Join(Fuzzers, ", ")
	case len(e.Programs) == 0:
		return "program", "there is no [[program]]; add one"
	}
	return "", ""
}

var plainName = regexp.MustCompile(`^\w[\w.-]*$`)

func (e *Experiment) path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(e.folder, path)
}

func (e *Experiment) checkProgram(i int) (key, problem string) {
	p := &e.Programs[i]
	seeds, _ := os.ReadDir(e.path(p.Seeds))
	_, missing := os.Stat(e.path(p.Binary))
	switch {
	case !plainName.MatchString(p.Name) ||
		slices.ContainsFunc(e.Programs[:i], func(other Program) bool { return other.Name == p.Name }):
		return "name", "each program needs a name of its own, of letters, digits, dots and dashes"
	case (p.Build == "") == (p.Binary == ""):
		return "binary", "give either build or binary"
	case missing != nil:
		return "binary", fmt.Sprintf("%s does not exist", p.Binary)
	case p.Build == "" && slices.ContainsFunc(e.Fuzzers, isPeer):
		return "binary", "AFL++ needs the source; give build"
	case p.Build == "" && e.Graphs:
		return "binary", "compare_graphs needs the source; give build"
	case p.Harness == "" && slices.ContainsFunc(e.Fuzzers, func(f string) bool { return strings.Contains(f, "persistent") }):
		return "harness", "persistent mode needs a harness; give its build command as harness"
	case p.Seeds == "" || len(seeds) == 0:
		return "seeds", "seeds must name a folder with at least one file"
	case !slices.Contains([]string{"", "reach", "crash"}, p.Goal):
		return "goal", `goal must be "reach" or "crash", or be left out`
	case p.Goal == "reach" && p.Target == "":
		return "goal", "the goal reach needs a target"
	}
	return "", ""
}

// Trial is one run of one fuzzer on one program.
type Trial struct {
	Program *Program
	Fuzzer  string
	Number  int
}

// all lists the trials in an order that spreads any drift of the machine over all fuzzers.
func (e *Experiment) all() []Trial {
	var trials []Trial
	for number := range e.Trials {
		for i := range e.Programs {
			for _, fuzzer := range e.Fuzzers {
				trials = append(trials, Trial{&e.Programs[i], fuzzer, number})
			}
		}
	}
	return trials
}

func (t Trial) String() string { return fmt.Sprintf("%s/%s/%d", t.Program.Name, t.Fuzzer, t.Number) }

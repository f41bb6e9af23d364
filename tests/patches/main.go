// Command patches measures how well diff finds small edits. It needs the sources that examples/parsers/fetch gets.
//
// Each edit is made by a rule, on a line that a hash draws. The new build also has three more lines at the top of that file.
// The symbols are the truth: a function has really changed if objdump shows other instructions for it, addresses aside,
// and it is edited if it also has code of that line. An edit that changes no code is drawn again.
package main

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	count = flag.Int("edits", 18, "for each project")
	draw  = flag.String("draw", "second", "another word gives other edits; the first draw is for tuning")
)

const sources, work = "build/sources/clean", "build/patches/edits"

// project is built from the files that its patterns match. Its edits lie in a few of those.
type project struct {
	name             string
	patterns, edited []string
	flags            string
}

var projects = []project{
	{"mujs", []string{"js*.c", "utf*.c", "regexp.c", "main.c"}, []string{"jsarray.c", "jsstring.c", "jsdate.c", "json.c", "jslex.c"}, ""},
	{
		"tidy", []string{"src/*.c", "console/tidy.c"}, []string{"src/buffio.c", "src/streamio.c", "src/config.c", "src/utf8.c", "src/attrs.c"},
		"-Iinclude -Isrc -DSUPPORT_CONSOLE_APP=1 -DSUPPORT_LOCALIZATIONS=0",
	},
	{
		"tiff", []string{"libtiff/tif_[a-v]*.c", "libtiff/tif_w[ar]*.c", "libtiff/tif_zip.c", "tools/tiffcp.c"},
		[]string{"libtiff/tif_read.c", "libtiff/tif_lzw.c", "libtiff/tif_predict.c", "libtiff/tif_write.c", "libtiff/tif_strip.c"}, "-Ilibtiff -Iport",
	},
}

var rules = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(` < `), " <= "}, {regexp.MustCompile(` >= `), " > "}, {regexp.MustCompile(` == `), " != "},
	{regexp.MustCompile(` && `), " || "}, {regexp.MustCompile(` \+ `), " - "}, {regexp.MustCompile(` ([1-9]\d*)([;)])`), " ($1 + 1)$2"},
	{regexp.MustCompile(`\bif ?\(`), "if (getpid() > 9 && "},
}

// edit is one line of a file in another form.
type edit struct {
	file   string
	line   int // from 1
	source string
	order  [32]byte
}

// edits returns all that the rules allow, in the order of the draw.
func (p project) edits() (all []edit, _ error) {
	for _, file := range p.edited {
		data, err := os.ReadFile(filepath.Join(sources, p.name, file))
		if err != nil {
			return nil, err
		}
		lines := strings.Split(string(data), "\n")
		for i, line := range lines {
			for k, rule := range rules {
				at := rule.pattern.FindStringSubmatchIndex(line)
				if at == nil || !strings.ContainsAny(line[:1], " \t") || strings.Contains(line, `"`) {
					continue
				}
				changed := string(rule.pattern.ExpandString([]byte(line[:at[0]]), rule.with, line, at)) + line[at[1]:]
				source := strings.Join(slices.Concat(lines[:i], []string{changed}, lines[i+1:]), "\n")
				all = append(all, edit{file, i + 1, source, sha256.Sum256(fmt.Append(nil, *draw, file, i, k))})
			}
		}
	}
	slices.SortFunc(all, func(a, b edit) int { return bytes.Compare(a.order[:], b.order[:]) })
	return all, nil
}

type tally struct{ edits, edited, found, listed, right int }

func (t *tally) add(other tally) {
	*t = tally{t.edits + other.edits, t.edited + other.edited, t.found + other.found, t.listed + other.listed, t.right + other.right}
}

func (t tally) print(name string) {
	fmt.Printf("| %s | %d | %d of %d | %d of %d |\n", name, t.edits, t.found, t.edited, t.right, t.listed)
}

func main() {
	flag.Parse()
	fmt.Println("| Build | Edits | Edited functions listed as changed | Listed that have really changed |\n|---|---|---|---|")
	var total tally
	for _, p := range projects {
		sums, err := p.measure()
		if err != nil {
			log.Fatalf("%s: %v", p.name, err)
		}
		for i, sum := range sums {
			sum.print(p.name + ", " + compilers[i])
			total.add(sum)
		}
	}
	total.print("All")
}

var compilers = [...]string{"gcc", "clang"}

func (p project) measure() (sums [len(compilers)]tally, _ error) {
	edits, err := p.edits()
	if err != nil {
		return sums, err
	}
	for i, compiler := range compilers {
		b, err := newBuilder(p, compiler)
		if err != nil {
			return sums, err
		}
		for _, e := range edits {
			if sums[i].edits == *count {
				break
			}
			own, err := b.try(e)
			if err != nil {
				return sums, err
			}
			sums[i].add(own)
		}
	}
	return sums, nil
}

package executor

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/base/limited"
	"github.com/sieverw/sieverw/internal/run/channel"
)

// This file says what the parts of an invocation's input are.

// namesFile reports whether the program or its calls get the input file by its name.
func (i Invocation) namesFile() bool {
	return i.InputName != "" || len(i.Channel.Calls) > 0 || slices.ContainsFunc(i.Args, hasMark)
}

func hasMark(arg string) bool { return strings.Contains(arg, InputMark) }

// UsesStdin reports whether the input, or its last part, comes on standard input.
func (i Invocation) UsesStdin() bool {
	return !i.namesFile() && (i.Channel.IsZero() || i.Channel.Stdin)
}

// HasMain reports whether the input file is a part, by its name or as standard input. If not, it stays empty.
func (i Invocation) HasMain() bool { return i.namesFile() || i.UsesStdin() }

// Form says what inputs of up to maxLen bytes look like.
func (i Invocation) Form(maxLen int) channel.Form { return i.Channel.Form(i.HasMain(), maxLen) }

// HasSameForm reports whether another invocation can read this one's inputs.
func (i Invocation) HasSameForm(other Invocation) bool {
	a, b := i.Form(0), other.Form(0)
	return a.IsSession() == b.IsSession() && a.Count() == b.Count()
}

// Parts returns those of an input: the messages, or else the arguments, the variables, the files and the input file.
func (i Invocation) Parts(input []byte) [][]byte { return i.Form(math.MaxInt32).Parts(input) }

// MainPart returns what the input file holds of an input.
func (i Invocation) MainPart(input []byte) []byte {
	if !i.HasMain() {
		return nil
	}
	return i.Parts(input)[i.Channel.Extras()]
}

// Reader returns what turns the user's files into inputs. The command line gives a sample of each part.
func (i Invocation) Reader(maxLen int) channel.Reader {
	r := channel.Reader{Form: i.Form(maxLen), Socket: i.Channel.Socket}
	for _, index := range i.Channel.Args {
		r.Samples = append(r.Samples, []byte(i.Args[index-1]))
	}
	for _, name := range i.Channel.Variables {
		r.Samples = append(r.Samples, []byte(Lookup(slices.Concat(i.Env, i.Inherited()), name)))
	}
	for _, path := range i.Channel.Files {
		data, _ := limited.ReadFile(cmp.Or(i.outside(path), path), int64(maxLen)) // there need be none
		r.Samples = append(r.Samples, data)
	}
	if i.HasMain() {
		r.Samples = append(r.Samples, nil)
	}
	return r
}

func (i Invocation) validateChannel() error {
	c := i.Channel
	if err := c.Validate(len(i.Args)); err != nil {
		return err
	}
	switch {
	case c.HasSocket() && i.namesFile():
		return errors.New("with --socket the whole input is messages; leave out @@ and -f")
	case c.HasSocket() && i.Policy.Network:
		return errors.New("--socket gives the program a network of its own; leave out --allow-network")
	case c.Stdin && i.namesFile():
		return errors.New("--input-file - puts the last part on standard input; leave out @@ and -f")
	case slices.Contains(c.Files, filepath.Clean(cmp.Or(i.InputName, usualInputName))):
		return fmt.Errorf("--input-file %s is the name of the input file; give that another with -f", cmp.Or(i.InputName, usualInputName))
	case slices.ContainsFunc(c.Args, func(index int) bool { return hasMark(i.Args[index-1]) }):
		return errors.New("--input-arg names the argument that has @@; count from 1, without the program")
	}
	if at := slices.IndexFunc(c.Variables, isKept); at >= 0 {
		return fmt.Errorf("--input-env %s is read before the program starts, so it cannot be an input; set it with --env", c.Variables[at])
	}
	return nil
}

// outside returns the path of a file of the input that lies outside the scratch folder, or "".
func (i Invocation) outside(name string) string {
	switch {
	case filepath.IsAbs(name):
		return name
	case name != "" && i.Folder != "":
		return filepath.Join(i.Folder, name)
	}
	return ""
}

// Extra is a further file of the input.
type Extra struct {
	Path string // for the program
	File string // for us; it differs where a file of ours stands in for the user's
}

func (w *Workspace) placeExtras(hasNamespaces bool) (err error) {
	w.Extras = nil
	for n, name := range w.Channel.Files {
		outside := w.outside(name)
		extra := Extra{cmp.Or(outside, filepath.Join(w.Scratch, name)), filepath.Join(w.Scratch, name)}
		switch {
		case outside == "" && !filepath.IsLocal(name):
			return fmt.Errorf("--input-file %s names no file in the program's scratch folder; give an absolute path, or add --cwd", name)
		case outside != "" && !hasNamespaces:
			return fmt.Errorf("no file can stand in for %s without a namespace; give --input-file a relative path", outside)
		case outside != "":
			extra.File = fmt.Sprint(w.Scratch, standInSuffix, n)
			err = w.standIn(extra.Path, extra.File)
		}
		w.Extras = append(w.Extras, extra)
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Workspace) writeExtras(input []byte) error {
	for n, extra := range w.Extras {
		err := os.MkdirAll(filepath.Dir(extra.File), 0o755)
		if err := cmp.Or(err, overwrite(extra.File, w.Parts(input)[w.Channel.Words()+n])); err != nil {
			return err
		}
	}
	return nil
}

// WordsOf returns the arguments for an input, and those of its parts that are variables, as NAME=VALUE.
func (w *Workspace) WordsOf(input []byte) (args, variables []string) {
	args = w.ArgsFor(w.Input)
	if w.Channel.Words() == 0 {
		return args, nil
	}
	parts := w.Parts(input)
	for n, index := range w.Channel.Args {
		args[index-1] = channel.Word(parts[n])
	}
	for n, name := range w.Channel.Variables {
		variables = append(variables, name+"="+channel.Word(parts[len(w.Channel.Args)+n]))
	}
	return args, variables
}

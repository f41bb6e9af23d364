// Package real describes the Debian programs that tests and measurements fuzz.
package real

import (
	"context"
	"embed"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sieverw/sieverw/rewriter"
)

//go:embed seeds
var seeds embed.FS

// Program is an installed program with its own library.
type Program struct {
	Name, Library string
	Seeds         string
	Args          []string
}

// Programs lists them. Debian links mujs's library into the program.
var Programs = []Program{
	{"xmlwf", "libexpat", "xml", []string{"@@"}},
	{"xmllint", "libxml2", "xml", []string{"@@"}},
	{"mujs", "", "js", []string{"@@"}},
	{"tidy", "libtidy", "html", []string{"@@"}},
	{"jq", "libjq", "json", []string{".", "@@"}},
}

// Prepare rewrites the program into a folder and writes its seeds there. It returns the command to fuzz and the seeds' folder.
func (p Program) Prepare(folder string) (command []string, seedFolder string, err error) {
	o := rewriter.Options{Output: filepath.Join(folder, p.Name+".sieve")}
	o.Program, err = exec.LookPath(p.Name)
	if err != nil {
		return nil, "", err
	}
	if p.Library != "" {
		o.Libraries = []string{p.Library}
	}
	seedFolder, err = p.WriteSeeds(folder)
	if err == nil {
		_, err = rewriter.Rewrite(context.Background(), o)
	}
	return append([]string{o.Output}, p.Args...), seedFolder, err
}

// WriteSeeds writes the program's seeds into a new folder inside another, and returns its path.
func (p Program) WriteSeeds(folder string) (string, error) {
	path := filepath.Join(folder, p.Name+".seeds")
	own, err := fs.Sub(seeds, "seeds/"+p.Seeds)
	if err != nil {
		return "", err
	}
	_ = os.RemoveAll(path) // CopyFS says so if it is still there
	return path, os.CopyFS(path, own)
}

// Package bundle writes what a vendor needs to repeat some findings on their own files, with nothing of sieverw or of this machine.
package bundle

import (
	"archive/zip"
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/base/atomicfile"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// The files of a bundle, beside its folders "inputs" and "files". The manifest comes first, and by that a bundle is known again.
const manifestName, scriptName = "sieverw-findings.json", "repeat.sh"

// manifest describes a bundle.
type manifest struct {
	Version  int       `json:"version"`
	Tool     string    `json:"sieverw"`
	Modules  []module  `json:"modules"`
	Findings []finding `json:"findings"`
}

type module struct {
	Name  string `json:"module"`
	Build string `json:"build,omitempty"` // old or new
	Size  int    `json:"size"`
	record.Identity
}

type finding struct {
	Title   string       `json:"title"`
	Input   string       `json:"input"`
	Crash   *trace.Crash `json:"crash,omitempty"`
	Warning string       `json:"warning,omitempty"`

	isHang bool
}

// Bundle gathers findings.
type Bundle struct {
	manifest manifest
	files    map[string][]byte
	script   strings.Builder
	places   places
}

//go:embed repeat.sh
var scriptHead string

// New returns an empty one, made by some version of sieverw.
func New(version string) *Bundle {
	b := &Bundle{manifest: manifest{Version: 1, Tool: version, Modules: []module{}, Findings: []finding{}}, files: map[string][]byte{}}
	b.places = places{bundle: b, words: map[string]string{}}
	b.script.WriteString(scriptHead)
	return b
}

// CheckOutput refuses a path, unless that is "", at which a bundle would replace anything but an earlier one.
func CheckOutput(path string, others ...string) error {
	if path == "" {
		return nil
	}
	if slices.ContainsFunc(others, func(other string) bool { return filepath.Clean(other) == filepath.Clean(path) }) {
		return fmt.Errorf("two outputs would both be %s; give --bundle another name", path)
	}
	return atomicfile.CheckReplaceable(path, "--bundle", func(head []byte) bool {
		return bytes.HasPrefix(head, []byte("PK")) && bytes.Contains(head, []byte(manifestName))
	})
}

// Taken lists the user's files of which it has copies.
func (b *Bundle) Taken() []string { return b.places.taken }

// keep adds a file, and returns the word of shell for it. Its name must need no quotes.
func (b *Bundle) keep(name string, data []byte) string {
	b.files[name] = data
	return `"$here"/` + name
}

// Write saves it as a zip file.
func (b *Bundle) Write(path string) error {
	described, err := json.MarshalIndent(b.manifest, "", " ")
	if err != nil {
		return err
	}
	b.files[manifestName], b.files[scriptName] = []byte(withoutPaths(string(described))+"\n"), []byte(b.script.String())
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(b.files)), func(name string) bool { return name == manifestName })
	return atomicfile.Fill(path, 0o644, func(file *os.File) error {
		archive := zip.NewWriter(file)
		for _, name := range append([]string{manifestName}, names...) {
			err = cmp.Or(err, b.store(archive, name))
		}
		return cmp.Or(err, archive.Close())
	})
}

func (b *Bundle) store(archive *zip.Writer, name string) error {
	header := &zip.FileHeader{Name: name, Method: zip.Deflate}
	header.SetMode(0o644)
	if name == scriptName || strings.HasPrefix(name, "files/") {
		header.SetMode(0o755)
	}
	w, err := archive.CreateHeader(header)
	if err == nil {
		_, err = w.Write(b.files[name])
	}
	return err
}

package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sieverw/sieverw/internal/binary/diff"
	"github.com/sieverw/sieverw/internal/binary/program"
)

const shift = "\n\n\n"

// builder builds a project with one compiler, and keeps the objects of the files as they are.
type builder struct {
	project
	compiler, folder string
	objects          map[string]string // by file
	old              *build
	shifted          map[string]*build // the old build with more lines in one file, by that file
}

func run(folder, name string, args ...string) ([]byte, error) {
	command := exec.Command(name, args...)
	command.Dir = folder
	out, err := command.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%.2000s", name, err, out)
	}
	return out, nil
}

func newBuilder(p project, compiler string) (*builder, error) {
	folder, _ := filepath.Abs(filepath.Join(work, p.name+"-"+compiler))
	b := &builder{project: p, compiler: compiler, folder: folder, objects: map[string]string{}, shifted: map[string]*build{}}
	err := os.MkdirAll(folder, 0o755)
	root := filepath.Join(sources, p.name)
	for _, pattern := range p.patterns {
		paths, _ := filepath.Glob(filepath.Join(root, pattern)) // the pattern is well formed
		for _, path := range paths {
			file, _ := filepath.Rel(root, path)
			b.objects[file] = filepath.Join(folder, filepath.Base(file)+".o")
			if _, missing := os.Stat(b.objects[file]); missing != nil && err == nil {
				err = b.compile(file, file, b.objects[file])
			}
		}
	}
	if err != nil {
		return nil, err
	}
	b.old, err = b.link("", "")
	return b, err
}

func (b *builder) compile(file, path, object string) error {
	args := append(strings.Fields(b.flags), "-O2", "-g", "-w", "-I"+filepath.Dir(file), "-c", path, "-o", object)
	_, err := run(filepath.Join(sources, b.name), b.compiler, args...)
	return err
}

// with builds the project with another source for one file. It gives nil if that does not compile.
func (b *builder) with(file, source string) (*build, error) {
	path, object := filepath.Join(b.folder, "edited.c"), filepath.Join(b.folder, "edited.o")
	if err := os.WriteFile(path, fmt.Appendf(nil, "#line 1 %q\n%s", file, source), 0o644); err != nil {
		return nil, err
	}
	if b.compile(file, path, object) != nil {
		return nil, nil
	}
	return b.link(file, object)
}

func (b *builder) link(file, object string) (*build, error) {
	full, stripped := filepath.Join(b.folder, "full"), filepath.Join(b.folder, "stripped")
	args := []string{"-o", full}
	for _, name := range sortedKeys(b.objects) {
		if name == file {
			args = append(args, object)
		} else {
			args = append(args, b.objects[name])
		}
	}
	if _, err := run(".", b.compiler, append(args, "-lm")...); err != nil {
		return nil, err
	}
	if _, err := run(".", "strip", full, "-o", stripped); err != nil {
		return nil, err
	}
	m, err := program.Lift(stripped)
	if err != nil {
		return nil, err
	}
	return readBuild(full, file, m)
}

func (b *builder) shiftedOld(file string) (*build, error) {
	if b.shifted[file] == nil {
		source, err := os.ReadFile(filepath.Join(sources, b.name, file))
		if err != nil {
			return nil, err
		}
		b.shifted[file], err = b.with(file, shift+string(source))
		if err != nil {
			return nil, err
		}
	}
	return b.shifted[file], nil
}

// try gives an empty tally for an edit that does not compile, or changes no code.
func (b *builder) try(e edit) (t tally, _ error) {
	before, err := b.shiftedOld(e.file)
	if err != nil || len(before.byLine[e.line+len(shift)]) == 0 {
		return t, err
	}
	after, err := b.with(e.file, shift+e.source)
	if after == nil {
		return t, err
	}
	hasChanged := func(name string) bool { return before.code[name] != after.code[name] }
	result, asChanged := diff.Compare(b.old.module, after.module), map[string]bool{}
	var listed []string
	for _, c := range result.Changed {
		listed, asChanged[after.names[c.Addr]] = append(listed, after.names[c.Addr]), true
	}
	for _, f := range result.Added {
		listed = append(listed, after.names[f.Addr])
	}
	for _, f := range result.Removed {
		listed = append(listed, b.old.names[f.Addr])
	}
	count := func(holds bool, into *int, fault, name string) {
		if holds {
			*into++
		} else {
			log.Printf("%s, %s:%d: %s %s", b.compiler, e.file, e.line, name, fault)
		}
	}
	for name := range before.byLine[e.line+len(shift)] {
		if hasChanged(name) && after.code[name] != "" {
			t.edits, t.edited = 1, t.edited+1
			count(asChanged[name], &t.found, "is not listed as changed", name)
		}
	}
	for _, name := range listed[:len(listed)*t.edits] {
		t.listed++
		count(hasChanged(name), &t.right, "has not changed", name)
	}
	return t, nil
}

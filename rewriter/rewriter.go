// Package rewriter turns an ELF program, and some of its libraries, into instrumented copies.
//
// Each function is copied into a new segment with its probes inline, and its
// original entry jumps to the copy. Data is never moved, function pointers keep
// their values, and code that is not understood still runs where it was.
package rewriter

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/lift"
	"github.com/sieverw/sieverw/internal/binary/stored"
)

// Options says what to rewrite and how.
type Options struct {
	Program    string   // or a library, for which Output is a small program that loads its copy
	Output     string   // the libraries go in Output + ".libs"
	Libraries  []string // each a prefix of a needed library's soname, a path, or "auto" for all but the C and C++ runtimes
	Sysroot    string   // a folder that holds the program's own loader and libraries
	HeapChecks bool
	// Progress, if set, is told of each step as it starts.
	Progress func(module, step string)
}

// Report says what a rewrite found.
type Report struct {
	Output  string         `json:"output"`
	Modules []ModuleReport `json:"modules"`
	// Warnings say how the copy may not behave as the original does.
	Warnings []string `json:"warnings"`
	// Notes name the libraries that "auto" could not rewrite.
	Notes []string `json:"notes,omitempty"`
}

// ModuleReport is the part of a Report on one file.
type ModuleReport struct {
	Name          string         `json:"module"`
	Output        string         `json:"output"`
	Main          cfg.Addr       `json:"main,omitempty"`
	Functions     int            `json:"functions"`
	Instrumented  int            `json:"instrumented"`
	Blocks        int            `json:"blocks"`
	Counters      int            `json:"counters"`
	JumpTables    int            `json:"jump_tables"`
	IndirectSites int            `json:"indirect_sites"`
	Left          []LeftFunction `json:"uninstrumented"`
}

// LeftFunction is a function that still runs, but unseen.
type LeftFunction struct {
	Addr   cfg.Addr `json:"addr"`
	Name   string   `json:"name"`
	Reason string   `json:"reason"`
}

// Rewrite writes the copies. If it fails, it leaves nothing behind.
func Rewrite(ctx context.Context, o Options) (*Report, error) {
	return rewrite(ctx, o, func(p pass, j *job) error { return p.run(j) })
}

// rewrite leaves it to do to run each pass, so that tests can check its invariants too.
func rewrite(ctx context.Context, o Options, do func(pass, *job) error) (*Report, error) {
	if o.Progress == nil {
		o.Progress = func(string, string) {}
	}
	failed := failures{}
	for {
		report, err := rewriteAllBut(ctx, o, failed, do)
		if !errors.Is(err, errStartOver) {
			return report, err
		}
	}
}

// rewriteAllBut leaves out the libraries that have failed, and adds to them.
func rewriteAllBut(ctx context.Context, o Options, failed failures, do func(pass, *job) error) (*Report, error) {
	set, err := gather(o, failed)
	if err != nil {
		return nil, err
	}
	out, err := newOutput(o, set)
	if err != nil {
		return nil, err
	}
	defer out.discard()
	report := &Report{Output: o.Output, Warnings: []string{}, Notes: set.notes}
	failedBefore := len(failed)
	for _, f := range set.rewritten() {
		j := &job{options: o, set: set, file: f, out: out}
		err := j.runPasses(ctx, do)
		switch {
		case err == nil && set.isHosted && f == set.program:
		case err == nil:
			report.Modules = append(report.Modules, j.report())
			report.Warnings = append(report.Warnings, j.meta.Warnings...)
		case f.optional && ctx.Err() == nil && !errors.As(err, new(syscall.Errno)): // a full disk is no fault of the library
			failed[f.path] = err
		default:
			return nil, err
		}
	}
	if len(failed) > failedBefore {
		return nil, errStartOver
	}
	if err := out.addSupport(); err != nil {
		return nil, err
	}
	if err := out.commit(); err != nil {
		return nil, err
	}
	report.Warnings = append(report.Warnings, set.checkLinking(o.Output)...)
	return report, nil
}

type pass struct {
	name       string
	run        func(*job) error
	invariants func(*checker) // what holds once it has run
}

// passes is the rewrite of one file.
var passes = []pass{
	{"lifting", (*job).lift, (*checker).checkGraph},
	{"placing counters", (*job).planCounters, (*checker).checkCounters},
	{"laying out", (*job).layOut, (*checker).checkLayout},
	{"copying functions", (*job).copyFunctions, (*checker).checkCopies},
	{"patching entries", (*job).patchEntries, (*checker).checkEntries},
	{"writing unwind tables", (*job).writeUnwindTables, (*checker).checkUnwindIndex},
	{"writing", (*job).write, (*checker).checkFile},
}

// job is the state of one file's rewrite.
type job struct {
	options Options
	set     *fileSet
	file    *file
	out     *output

	*lift.Program
	meta    stored.Module
	changes []stored.Bytes // to the original file, by offset
	plan
	layout
	copied
}

func (j *job) runPasses(ctx context.Context, do func(pass, *job) error) error {
	for _, pass := range passes {
		j.options.Progress(j.file.name, pass.name)
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := do(pass, j); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) lift() error {
	p, err := lift.Lift(j.file.image, j.file.name, j.set.mayBePointedAt)
	if err != nil {
		return fmt.Errorf("%s %w", j.file.path, err)
	}
	if len(p.Funcs) == 0 {
		return fmt.Errorf("%s has no code that could be found; "+
			"if it is packed or holds only debug data, name the real program", j.file.path)
	}
	j.Program = p
	j.meta = stored.Module{
		Module:  *p.Module,
		Runtime: abi.FileVersion,
		Path:    j.file.path,
		Digest:  j.file.digest,
		Size:    uint64(len(p.Image.Data)),
	}
	j.meta.Warnings = j.findWarnings()
	if j.file == j.set.program {
		for _, f := range j.set.libraries {
			j.meta.Libraries = append(j.meta.Libraries, stored.Library{File: f.loadName, ID: j.idOf(f), Needed: f.needed})
		}
	}
	return nil
}

// idOf tells a rewritten file from every other, so that a program is never paired with the wrong copy of a library.
func (j *job) idOf(f *file) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %x %t", abi.FileVersion, f.digest, j.options.HeapChecks))
	return binary.LittleEndian.Uint64(sum[:])
}

func (j *job) report() ModuleReport {
	r := ModuleReport{
		Name:         j.Name,
		Output:       j.options.Output,
		Functions:    len(j.Funcs),
		Instrumented: len(j.Funcs) - len(j.meta.Left),
		Blocks:       len(j.Blocks),
		Counters:     len(j.meta.Counters),
		Left:         []LeftFunction{},
	}
	if j.file != j.set.program {
		r.Output = filepath.Join(j.options.Output+librariesSuffix, j.file.loadName)
	}
	if j.Main != cfg.NoBlock {
		r.Main = j.Blocks[j.Main].Addr
	}
	for i := range j.Blocks {
		switch j.Blocks[i].Exit {
		case cfg.Switch:
			r.JumpTables++
		case cfg.CallIndirect, cfg.JumpIndirect, cfg.JumpComputed:
			r.IndirectSites++
		}
	}
	for _, left := range j.meta.Left {
		r.Left = append(r.Left, LeftFunction{j.Funcs[left.Func].Addr, j.Funcs[left.Func].Name, left.Reason})
	}
	return r
}

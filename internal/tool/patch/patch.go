// Package patch tests a vendor's patch: it finds what changed between two builds, fuzzes both toward that, and compares how they behave.
package patch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/rewriter"
)

// Options says what to compare, and how.
type Options struct {
	Old, New string // two files, two folders or two Debian packages
	// Program is a path inside those folders or packages, or else an installed program that loads their libraries.
	Program string
	Args    []string
	Rewrite rewriter.Options // but for its Program and Output
	Fuzz    fuzzer.Options   // but for its Command. Its budget is for all campaigns together, and its Targets are added to the new build's.
}

// The two sides are indexes.
const (
	old = iota
	current
)

var sideNames = [2]string{"old", "new"}

// job is one test of a patch.
type job struct {
	Options
	sides    [2]*side
	couples  []*couple
	subjects [2]*record.Subject // once the campaigns have started
	result   *Result
}

// Run tests the patch, or goes on with an earlier test in the same folder. Once that has begun, the end of ctx is no error.
func Run(ctx context.Context, o Options) (*Result, error) {
	j := &job{Options: o}
	for _, path := range []string{o.Old, o.New} {
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("cannot read %s: %s; name two files, two folders or two packages", path, corpus.Cause(err))
		}
	}
	release, err := j.takeFolder()
	if err != nil {
		return nil, err
	}
	defer release()
	if err := j.openSides(ctx); err != nil {
		return nil, err
	}
	if err := j.findChanges(); err != nil {
		return nil, err
	}
	if j.result.Identical {
		return j.result, j.result.save(j.Fuzz.Folder)
	}
	if err := j.rewriteSides(ctx); err != nil {
		return nil, err
	}
	err = j.search(ctx)
	if errors.Is(err, context.Canceled) && j.result.Compared > 0 {
		err = nil
	}
	return j.result, cmp.Or(err, j.result.save(j.Fuzz.Folder))
}

func (j *job) log(format string, args ...any) {
	if j.Fuzz.Log != nil {
		j.Fuzz.Log(text.Safe(fmt.Sprintf(format, args...)))
	}
}

// note tells of something that is not tested, and keeps that for the result.
func (j *job) note(format string, args ...any) {
	j.result.Notes = append(j.result.Notes, fmt.Sprintf(format, args...))
}

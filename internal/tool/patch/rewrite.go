package patch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/rewriter"
)

// rewriteSides rewrites both builds alike, each with its own libraries, and says what each is to aim at and to call.
func (j *job) rewriteSides(ctx context.Context) error {
	for i, s := range j.sides {
		o := j.Rewrite
		o.Program, o.Sysroot, o.Libraries = s.program.Path, s.sysroot, j.librariesOf(i)
		o.Output = filepath.Join(j.Fuzz.Folder, buildsDir, sideNames[i], filepath.Base(s.program.Path)+".sieve")
		if err := os.MkdirAll(filepath.Dir(o.Output), 0o755); err != nil {
			return err
		}
		report, err := rewriter.Rewrite(ctx, o)
		if err != nil {
			return err
		}
		for _, note := range report.Notes {
			j.log("note: %s", note)
		}
		s.rewritten, s.targets, s.calls = o.Output, j.targetsOf(i), j.Fuzz.Calls
	}
	j.sides[current].targets = append(j.sides[current].targets, j.Fuzz.Targets...)
	return j.translateCalls()
}

func (j *job) librariesOf(i int) []string {
	s := j.sides[i]
	names := slices.DeleteFunc(slices.Clone(j.Rewrite.Libraries), s.hasPlugin)
	for _, library := range s.given {
		names = append(names, library.Path)
	}
	for _, c := range j.couples[1:] {
		if c.differs && !slices.Contains(s.given, c.objects[i]) {
			names = append(names, nameOf(c.objects[i]))
		}
	}
	return names
}

func (j *job) targetsOf(i int) (specs []string) {
	for _, c := range j.couples {
		if own := [2]int{len(c.diff.Removed), len(c.diff.Added)}; len(c.diff.Changed)+own[i] > 0 {
			specs = append(specs, nameOf(c.objects[i])+":diff:"+c.objects[1-i].Path)
		}
	}
	return specs
}

// coupleOf finds a module by the name that it has on one side, or gives nil.
func (j *job) coupleOf(i int, name string) *couple {
	for _, c := range j.couples {
		if nameOf(c.objects[i]) == name {
			return c
		}
	}
	return nil
}

// translateCalls gives the old build the partner of each function that a call names by its place in the new.
func (j *job) translateCalls() error {
	calls, err := channel.ParseCalls(j.Fuzz.Calls)
	if err != nil || len(calls) == 0 {
		return err
	}
	p, err := program.Open(j.sides[current].rewritten)
	if err != nil {
		return err
	}
	calls, err = channel.Bind(calls, p, j.Fuzz.DebugFiles...)
	if err != nil {
		return err
	}
	j.sides[old].calls = slices.Clone(j.Fuzz.Calls)
	for i, call := range calls {
		c := j.coupleOf(current, call.Module)
		if c == nil || !c.differs || !channel.HasCallByAddress(calls[i:i+1]) {
			continue
		}
		addr, isPaired := c.diff.OldOf[call.Addr]
		if !isPaired {
			return fmt.Errorf("--call names %s, which the old build lacks; call a function that both have", call.Function)
		}
		head, arguments, _ := strings.Cut(call.Text, "(")
		result := head[:strings.LastIndex(head, call.Function)]
		j.sides[old].calls[i] = fmt.Sprintf("%s%s:%v(%s", result, nameOf(c.objects[old]), addr, arguments)
	}
	return nil
}

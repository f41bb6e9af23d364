package fuzzer

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// This file resumes a campaign from its folder alone.

func holdsCampaign(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, record.CampaignFile))
	return err == nil
}

// saysHowToRun reports whether the options have any that only make sense beside a command.
func (o Options) saysHowToRun() bool {
	return o.Socket != "" || o.InputName != "" || o.WorkFolder != "" || o.Network ||
		len(o.InputArgs)+len(o.InputEnv)+len(o.InputFiles)+len(o.Calls)+len(o.Writable) > 0
}

// settings returns what a folder keeps of the options. The budget, the goal and the workers are for one sitting.
func (o Options) settings() *record.Settings {
	s := &record.Settings{
		Dictionaries: wholePaths(o.Dictionaries), DebugFiles: wholePaths(o.DebugFiles),
		Tripwires: string(o.Tripwires), Executor: o.Executor, Timeout: o.Timeout.Seconds(), MaxLen: o.MaxLen,
	}
	if o.Seeds != "" && o.Seeds != "-" {
		s.Seeds = wholePaths([]string{o.Seeds})[0]
	}
	for _, part := range o.Without {
		s.Without = append(s.Without, string(part))
	}
	return s
}

func wholePaths(paths []string) (whole []string) {
	for _, path := range paths {
		path, _ = filepath.Abs(path) // it fails only if the working folder is gone
		whole = append(whole, path)
	}
	return whole
}

// continuing gives options that have no command what the folder's campaign had, wherever they say nothing themselves.
func (o Options) continuing(tell *teller) (Options, error) {
	var earlier record.Campaign
	if err := record.Read(o.Folder, record.CampaignFile, &earlier); err != nil {
		return o, err
	}
	o.Memory = cmp.Or(o.Memory, earlier.Invocation.Policy.Memory)
	was := cmp.Or(earlier.Settings, &record.Settings{})
	isGone := func(name string) bool {
		path, _ := cutLevel(name)
		_, err := os.Stat(path)
		if err != nil {
			tell.log("note: going on without %s, which is gone", path)
		}
		return err != nil
	}
	if o.Seeds == "" && was.Seeds != "" && !isGone(was.Seeds) {
		o.Seeds = was.Seeds
	}
	if len(o.Dictionaries) == 0 {
		o.Dictionaries = slices.DeleteFunc(was.Dictionaries, isGone)
	}
	if len(o.DebugFiles) == 0 {
		o.DebugFiles = slices.DeleteFunc(was.DebugFiles, isGone)
	}
	if o.Tripwires == "" && len(o.Without) == 0 {
		for _, part := range was.Without {
			o.Without = append(o.Without, Part(part))
		}
	}
	o.Tripwires, o.Executor = cmp.Or(o.Tripwires, Tripwires(was.Tripwires)), cmp.Or(o.Executor, was.Executor)
	o.MaxLen, o.Timeout = cmp.Or(o.MaxLen, was.MaxLen), cmp.Or(o.Timeout, time.Duration(was.Timeout*float64(time.Second)))
	if err := o.Validate(); err != nil {
		return o, fmt.Errorf("%s is damaged: %w; name the rewritten program after --", filepath.Join(o.Folder, record.CampaignFile), err)
	}
	return o, nil
}

// reopenSubject is openSubject for the program and the targets that a folder describes.
func reopenSubject(o *Options, tell *teller) (*subject, error) {
	earlier, p, err := record.Open(o.Folder)
	if err != nil {
		return nil, err
	}
	if changed := earlier.ChangedVariables(); len(changed) > 0 {
		tell.log("warning: the environment has changed since the campaign: %s", strings.Join(changed, ", "))
	}
	how := earlier.Invocation
	given := executor.Invocation{Env: o.Env, CrashExits: o.CrashExitCodes, EnvIsWhole: true}.Anchored().Continuing(how)
	how.Env, how.CrashExits, how.Pipe, how.Policy.Memory = given.Env, given.CrashExits, how.Pipe || o.StdinPipe, o.Memory
	o.Writable, o.Network = how.Policy.Writable, how.Policy.Network
	s := &subject{
		program: p, coverage: p.NewCoverageMap(), invocation: how, form: how.Form(o.MaxLen), reader: how.Reader(o.MaxLen),
		crashExits: trace.CrashExitsOf(p, how), oldBuild: earlier.OldBuild,
		targets: slices.DeleteFunc(target.Restore(p, earlier.Targets), func(t target.Target) bool { return len(t.Places) == 0 }),
	}
	for _, step := range []func(*Options, *teller) error{s.findSeeds, s.resolveTargets, s.studyCode, s.readTokens} {
		if err := step(o, tell); err != nil {
			return nil, err
		}
	}
	return s, how.Validate()
}

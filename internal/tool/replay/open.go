package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/sandbox"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// Request says which program an input is to be run in.
type Request struct {
	Input      string
	Command    []string // the rewritten program and its arguments; with none, a campaign's are taken
	InputName  string
	Campaign   string // by default, the one that holds Input
	Targets    []string
	DebugFiles []string
	Timeout    time.Duration
	Env        []string // these three override a campaign's
	CrashExits []int
	StdinPipe  bool
	Channel    channel.Flags // for Command
}

// Validate says what is wrong with a request by itself.
func (r Request) Validate() error {
	how, err := r.invocation()
	if err == nil && len(r.Command) == 0 && !how.Channel.IsZero() {
		return errors.New("a campaign says itself how its input gets in; to choose another way, name the rewritten program after --")
	}
	return cmp.Or(err, how.Validate(), r.overrides().Validate())
}

func (r Request) invocation() (executor.Invocation, error) {
	ways, err := r.Channel.Parse()
	return executor.Invocation{
		Args: r.Command[min(1, len(r.Command)):], InputName: r.InputName, Channel: ways, Policy: sandbox.Policy{Memory: fuzzer.DefaultMemory},
	}, err
}

// invoke gives a program that is in no campaign what the request says.
func (r Request) invoke(subject *record.Subject) error {
	how, err := r.invocation()
	if err == nil {
		how.Channel.Calls, err = channel.Bind(how.Channel.Calls, subject.Program, r.DebugFiles...)
	}
	how.Name = subject.Program.Modules[0].Path
	subject.Campaign.Invocation, subject.Program = how.Anchored(), channel.Calling(subject.Program, how.Channel.Calls)
	return err
}

func (r Request) overrides() executor.Invocation {
	return executor.Invocation{Env: r.Env, CrashExits: r.CrashExits, EnvIsWhole: true}
}

// ErrNoProgram says that a request names neither a program nor a campaign.
var ErrNoProgram = errors.New("the input is in no campaign's folder, so name the rewritten program after --")

// Open starts the program that a request names, or else that of the input's campaign.
func Open(r Request) (*Session, error) {
	if _, err := os.Stat(r.Input); err != nil {
		return nil, fmt.Errorf("cannot read the input %s: %s; check the path", r.Input, corpus.Cause(err))
	}
	source := record.Source{Targets: r.Targets, DebugFiles: r.DebugFiles}
	if len(r.Command) > 0 {
		source.Program = r.Command[0]
	} else {
		source.Folder = cmp.Or(r.Campaign, record.FolderOf(r.Input))
	}
	if source.Program == "" && source.Folder == "" {
		return nil, ErrNoProgram
	}
	subject, err := source.Load()
	if err != nil {
		return nil, err
	}
	if len(r.Command) > 0 {
		if err := r.invoke(subject); err != nil {
			return nil, err
		}
	}
	how := &subject.Campaign.Invocation
	given := r.overrides().Anchored().Continuing(*how)
	how.Env, how.CrashExits = given.Env, given.CrashExits
	how.Pipe = how.Pipe || r.StdinPipe
	if err := how.Validate(); err != nil {
		return nil, err
	}
	if len(r.Command) > 0 && trace.NeedsPipe(context.Background(), subject.Program, *how, nil) {
		how.Pipe = true
	}
	return startSubject(subject, r.Timeout)
}

// Resume starts the program of a campaign as the campaign ran it.
func Resume(subject *record.Subject) (*Session, error) {
	const leastTimeout = 3 * time.Second // a finding must not be lost to a busy machine
	hang := time.Duration(subject.Campaign.Timeout * float64(time.Second))
	return startSubject(subject, max(2*hang, leastTimeout))
}

func startSubject(subject *record.Subject, timeout time.Duration) (*Session, error) {
	changed := subject.Campaign.ChangedVariables()
	s, err := Start(subject.Program, subject.Campaign.Invocation, subject.Targets, timeout)
	if err != nil && len(changed) > 0 {
		return nil, fmt.Errorf("%w\n%s", err, DescribeChanges(changed))
	}
	if err != nil {
		return nil, err
	}
	s.edges, s.changed, s.debugNames = subject.Edges, changed, subject.DebugNames
	return s, nil
}

// DescribeChanges says in a line which variables are not as they were in a campaign.
func DescribeChanges(variables []string) string {
	return "the environment has changed since the campaign: " + strings.Join(variables, ", ")
}

package fuzzer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sieverw/sieverw/internal/campaign/share"
	"github.com/sieverw/sieverw/internal/run/channel"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// Tripwires says how a campaign is directed.
type Tripwires string

// The modes.
const (
	On    Tripwires = "on"    // every kind of direction
	Paper Tripwires = "paper" // the published method alone
	Off   Tripwires = "off"   // none; targets are only watched for
)

// Goal says what ends a campaign before its budget does.
type Goal string

// The goals.
const (
	Reach Goal = "reach" // every target is reached
	Crash Goal = "crash" // a crash is confirmed, in a run that reached a target if there are any
)

// Part is a part of the search that can be left out, to measure what it is worth.
type Part string

// The parts.
const (
	Solving   Part = "solving"   // comparison solving
	Tokens    Part = "tokens"    // the dictionary taken from the binary
	Inference Part = "inference" // solving comparisons of computed values
	Structure Part = "structure" // lengths, offsets and counts; the fragments of a language
	Tripping  Part = "tripwires" // ending runs; all other direction stays
	Frontier  Part = "frontier"  // tripwires inside functions
	Forecast  Part = "forecast"  // the likely tripwires, which know the caller
	Shares    Part = "shares"    // sound and unarmed runs
	Distance  Part = "distance"  // favouring what is near a target
	Values    Part = "values"    // variety in the values compared at a target
	Groups    Part = "groups"    // taking many targets a few at a time
)

// These name parts that the search does not have, so leaving one out changes nothing.
const (
	Relevance Part = "relevance"
	Focus     Part = "focus"
)

// Options describes a campaign. Only Command and Folder are needed.
// With no Command, the campaign in Folder goes on as it was, but for what the other options say.
type Options struct {
	Command      []string // the rewritten program and its arguments; "@@" stands for the input file
	Folder       string
	Seeds        string
	Targets      []string
	Ordered      bool     // the targets are reached only by a run that passes them all, in the order given
	DebugFiles   []string // more files and folders in which to look for the targets' symbols and lines
	Dictionaries []string

	Duration time.Duration
	Runs     uint64 // with one worker, a campaign that is limited this way repeats exactly
	StopOn   Goal
	Seed     uint64
	Workers  int

	Executor  string // auto, snapshot or fork
	Tripwires Tripwires
	Without   []Part
	Timeout   time.Duration // 0 works one out from the seeds
	MaxLen    int
	Memory    uint64 // bytes

	// Socket is tcp:PORT, udp:PORT or unix:PATH. The input is then messages, which arrive where the program listens or connects.
	Socket string
	// Each of these adds a part to the input. Arguments count from 1, and the file "-" is standard input.
	InputArgs            []int
	InputEnv, InputFiles []string
	// Calls are made in each run, in a library or once a program has started: the likes of "p = open(3)" and "feed(p, data, size)".
	Calls []string

	InputName  string // the name that the program wants its input under
	StdinPipe  bool   // standard input is a pipe, and not a file
	WorkFolder string
	Writable   []string
	Network    bool
	// Env holds NAME=VALUE for the program alone. CrashExitCodes are the exit statuses that count as crashes.
	// Both are kept with the campaign.
	Env            []string
	CrashExitCodes []int

	Store      string // a folder or an s3:// address through which campaigns share
	WorkerName string // this campaign's name in the store
	// InstanceRole reaches an S3 store with the role of the machine or container, and not with AWS's variables and files.
	InstanceRole bool
	// Part, from 1, and Parts divide the targets among campaigns that share.
	// Each aims at its own, and watches for the rest.
	Part, Parts int
	// TotalBudget counts the folder's earlier campaigns against Duration and Runs, as a job that is requeued needs.
	TotalBudget bool
	// Gather only takes in the seeds and what the store holds, and mutates nothing.
	Gather bool

	// Progress, if set, is called a few times a second, and Log with each event worth telling.
	// They are never called at once.
	Progress func(*Status)
	Log      func(string)
	// Reaching, if set, is given all inputs whose runs reach a target, some at a time. They are valid only during the call.
	// Each worker calls it by itself, and waits for it.
	Reaching func(inputs [][]byte)
}

// Defaults of Options.
const (
	DefaultMaxLen = 1 << 20
	DefaultMemory = 2 << 30
)

// Limits of Options.
const (
	mostWorkers = 1024
	longestLen  = 1 << 28
)

var parts = []Part{Solving, Tokens, Inference, Structure, Tripping, Frontier, Forecast, Relevance, Shares, Distance, Focus, Values, Groups}

// Validate says what is wrong with the options by themselves, by the names of their flags. Run calls it.
func (o Options) Validate() error {
	o = o.withDefaults()
	switch {
	case o.Folder == "":
		return errors.New("name the campaign's folder with -o")
	case len(o.Command) == 0 && !holdsCampaign(o.Folder):
		return errors.New("name the rewritten program after --")
	case len(o.Command) == 0 && o.saysHowToRun():
		return errors.New("the campaign says itself how its program is run; to change that, name the rewritten program after --")
	case o.Workers > mostWorkers:
		return fmt.Errorf("-j takes a number from 1 to %d", mostWorkers)
	case o.MaxLen < 1 || o.MaxLen > longestLen:
		return fmt.Errorf("--max-len takes a number from 1 to %d", longestLen)
	case o.Timeout < 0:
		return errors.New("--timeout takes a time above 0")
	case o.Parts != 0 && (o.Part < 1 || o.Part > o.Parts):
		return fmt.Errorf("--part takes the likes of 2/8, not %d/%d", o.Part, o.Parts)
	case o.InstanceRole && !share.IsBucket(o.Store):
		return errors.New("--instance-role needs an s3:// store, given with --share")
	case o.Ordered && len(o.Targets) == 0:
		return errors.New("--ordered needs targets, each given with -t")
	case o.StopOn == Reach && len(o.Targets) == 0 && len(o.Command) > 0:
		return errors.New("--stop-on reach needs a target, given with -t")
	}
	wrong := []error{
		oneOf("stop-on", cmp.Or(o.StopOn, Reach), Reach, Crash),
		oneOf("tripwires", o.Tripwires, On, Paper, Off),
		oneOf("executor", executor.Kind(o.Executor), executor.Auto, executor.Snapshot, executor.Fork),
	}
	for _, part := range o.Without {
		wrong = append(wrong, oneOf("without", part, parts...))
	}
	_, err := o.invocation()
	return cmp.Or(append(wrong, err)...)
}

// invocation says how the program is run, but for its name.
func (o Options) invocation() (executor.Invocation, error) {
	ways, err := channel.Flags{Socket: o.Socket, Args: o.InputArgs, Variables: o.InputEnv, Files: o.InputFiles, Calls: o.Calls}.Parse()
	how := executor.Invocation{
		Args: o.Command[min(1, len(o.Command)):], InputName: o.InputName, Pipe: o.StdinPipe, Folder: o.WorkFolder, Channel: ways,
		Policy: sandbox.Policy{Writable: o.Writable, Network: o.Network, Memory: o.Memory},
		Env:    o.Env, CrashExits: o.CrashExitCodes,
	}
	return how, cmp.Or(err, how.Validate())
}

func oneOf[T ~string](flag string, value T, choices ...T) error {
	if slices.Contains(choices, value) {
		return nil
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return fmt.Errorf("--%s takes %s, not %q", flag, strings.Join(names, ", "), value)
}

func (o Options) withDefaults() Options {
	o.Workers = max(o.Workers, 1)
	o.MaxLen = cmp.Or(o.MaxLen, DefaultMaxLen)
	o.Memory = cmp.Or(o.Memory, DefaultMemory)
	o.Executor = cmp.Or(o.Executor, string(executor.Auto))
	o.Tripwires = cmp.Or(o.Tripwires, On)
	return o
}

// repeats reports whether the campaign must repeat exactly, and so may decide nothing by real time.
func (o *Options) repeats() bool { return o.Runs > 0 && o.Workers == 1 }

// aimsAt reports whether one of so many targets falls to this campaign's part.
// With fewer targets than parts, several parts have each.
func (o *Options) aimsAt(target, targets int) bool {
	parts := min(o.Parts, targets)
	return parts == 0 || target%parts == (o.Part-1)%parts
}

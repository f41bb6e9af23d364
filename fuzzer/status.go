package fuzzer

import (
	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/internal/campaign/share"
	"github.com/sieverw/sieverw/internal/run/control"
)

// Status is a campaign at one moment, as status.json holds it. Times and counts go on from those of a resumed campaign.
type Status struct {
	Version        int    `json:"version"`
	State          string `json:"state"`
	Running        bool   `json:"running"`
	GoalMet        bool   `json:"goal_met"`
	Executor       string `json:"executor"`
	ExecutorReason string `json:"executor_reason,omitempty"` // why some or all runs go by fork
	Workers        int    `json:"workers"`
	// Advice says what could be changed to get more of the campaign, such as a library to rewrite too.
	Advice []string `json:"advice,omitempty"`

	Seconds     float64 `json:"seconds"`
	Runs        uint64  `json:"runs"`
	RunsPerSec  float64 `json:"runs_per_sec"`
	TrippedRuns uint64  `json:"tripped_runs"`
	CutRuns     uint64  `json:"cut_runs"`              // slow mutants that were ended before the timeout
	ForkRuns    uint64  `json:"fork_runs"`             // those that the snapshot passed on
	PrefixRuns  uint64  `json:"prefix_runs,omitempty"` // those that started from the second snapshot of a session
	CheckedRuns uint64  `json:"checked_runs"`          // those that a fresh process agreed with
	ProgramTime float64 `json:"program_share"`         // of the workers' time, spent inside runs
	TimeoutMS   int64   `json:"timeout_ms"`

	Functions     int    `json:"functions"`
	Tripwired     int    `json:"tripwired"`
	IndirectEdges int    `json:"indirect_edges"`
	Reanalyses    int    `json:"reanalyses"`
	Widenings     int    `json:"widenings"`
	Disarmed      string `json:"disarmed,omitempty"`

	Queue        int     `json:"queue"`
	Favoured     int     `json:"favoured"`
	Edges        int     `json:"edges"`
	TotalEdges   int     `json:"total_edges"`
	QuietSeconds float64 `json:"seconds_since_new_edge"`

	Reached           bool           `json:"reached"` // every target is
	FirstReachSeconds *float64       `json:"first_reach_seconds"`
	Targets           []TargetStatus `json:"targets"`
	NearestBranch     *Branch        `json:"nearest_branch,omitempty"`

	Crashes int `json:"crashes"`
	Hangs   int `json:"hangs"`
	// Unconfirmed counts the crashes, hangs and reaches that did not repeat, or were not tried.
	// A few of each sort are saved.
	Unconfirmed      int      `json:"unconfirmed"`
	UnconfirmedSaved int      `json:"unconfirmed_saved"`
	Findings         []string `json:"findings"` // the latest, in words

	Judged        int `json:"judged"`         // seeds and queue entries that the original has run
	Unjudged      int `json:"unjudged"`       // those that it has still to run
	FirstUnjudged int `json:"first_unjudged"` // it has run every entry with a lower id
	Disagreements int `json:"disagreements"`  // judged inputs that end otherwise in the original

	Sharing *Sharing `json:"sharing,omitempty"`
}

// TargetStatus is the part of a Status on one target.
type TargetStatus struct {
	Name         string   `json:"name"`
	Reached      bool     `json:"reached"`
	FirstSeconds *float64 `json:"first_reach_seconds"`
	Inputs       int      `json:"inputs"`
	Input        string   `json:"input,omitempty"` // the path of one that reaches it
	Blocked      *Blocked `json:"blocked,omitempty"`
	*Call                 // nil unless it was named as a call site
}

// Call is what is known of a call site.
type Call struct {
	Callee   string `json:"callee"`
	Function string `json:"function"` // that makes the call
	// Controlled has the arguments, counted from 1, whose value or bytes a change of the site's input was seen to change.
	// It is nil until that has been tried. Arguments says what those are.
	Controlled []int      `json:"controlled,omitzero"`
	Arguments  []Argument `json:"arguments,omitempty"`
	Risk       string     `json:"risk,omitempty"`    // the worst of those: command, format, size, copy or other
	Warning    string     `json:"warning,omitempty"` // for whoever runs its input
}

// Argument is one that an input controls: its number, and its role, such as "size", "format" or "command".
type Argument = control.Argument

// Blocked says what keeps runs from a target.
type Blocked struct {
	Branch         // that is in its way. Where none is known, Addr is the nearest place that has no way to it.
	ByInput bool   `json:"by_input"` // inputs were seen to change what the branch tests
	Input   string `json:"input"`    // the path of the nearest, or ""
	Advice  string `json:"advice"`
	// CutOff says that every known way begins at a branch which no input was seen to move, so the command may lack an option.
	CutOff bool `json:"cut_off,omitempty"`
	// NearerSeconds is the campaign's age when the distance last fell.
	NearerSeconds float64 `json:"nearer_seconds"`
}

// Branch is the nearest branch toward a target that no run has taken.
type Branch struct {
	Module      string   `json:"module"`
	Function    string   `json:"function"`
	Addr        cfg.Addr `json:"addr"`
	Missed      cfg.Addr `json:"never_goes_to"`
	Distance    int32    `json:"branches_to_target"`
	Disassembly []string `json:"disassembly"`
}

// Sharing says how the exchange with a store has gone.
type Sharing = share.Counts

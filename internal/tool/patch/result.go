package patch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sieverw/sieverw/cfg"
	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/base/text"
	"github.com/sieverw/sieverw/internal/binary/diff"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/run/trace"
	"github.com/sieverw/sieverw/internal/tool/patch/internal/behaviour"
)

// What lies in the folder, beside a campaign for each side.
const (
	resultFile     = "patch.json"
	differencesDir = "differences"
	mendedDir      = "mended"
	variantsDir    = "variants"
	buildsDir      = "builds"
	treesDir       = "trees"
)

// Result is all that a test of a patch has shown. Its folder stores it.
type Result struct {
	Version     int           `json:"version"`
	Identical   bool          `json:"identical,omitempty"` // the two builds are, so nothing was run
	Modules     []Module      `json:"modules"`
	Changes     []*Change     `json:"changes"` // those that look most like a fix first
	Compared    uint64        `json:"compared"`
	Differences []*Difference `json:"differences"`
	// VariantRuns counts the runs that sought, from the mended crashes, one that the new build still has.
	VariantRuns uint64   `json:"variant_runs"`
	Notes       []string `json:"notes,omitempty"` // on what was not tested
}

// Module is the program or a library, in both builds.
type Module struct {
	Name string          `json:"module"`
	Old  record.Identity `json:"old"`
	New  record.Identity `json:"new"`
}

// Change is a function that differs. One that was added has no OldAddr, and one that was removed has no Addr.
type Change struct {
	Module  string          `json:"module"`
	Addr    cfg.Addr        `json:"addr,omitempty"`
	OldAddr cfg.Addr        `json:"old_addr,omitempty"`
	Name    string          `json:"name"`
	Reached bool            `json:"reached"`
	Inputs  uint64          `json:"inputs"` // that reached it, and were compared
	Blocked *fuzzer.Blocked `json:"blocked,omitempty"`
	// Unreachable says that nothing in the program leads to it, as with a library's function that it does not use.
	Unreachable bool `json:"unreachable,omitempty"`
	diff.Detail

	agreed uint64 // of those inputs, in this sitting
}

// Label names it in a few words.
func (c *Change) Label() string {
	switch {
	case c.Addr == 0:
		return fmt.Sprintf("%s:%v (removed)", c.Module, c.OldAddr)
	case c.Name != "":
		return c.Module + ":" + c.Name
	}
	return fmt.Sprintf("%s:%v", c.Module, c.Addr)
}

// State says in a few words how far it was tested.
func (c *Change) State() string {
	switch {
	case c.Reached:
		return "reached by " + text.Count(c.Inputs, "input")
	case c.Unreachable:
		return "this program never runs it"
	}
	return "not reached"
}

// Kind says how two builds differ on an input.
type Kind string

// The kinds.
const (
	Fixed  Kind = "fixed" // only the old build crashes
	New    Kind = "new"   // only the new one does
	Still  Kind = "still" // both do
	Hang   Kind = "hang"  // only one hangs
	Status Kind = "status"
	Output Kind = "output"
)

// Difference stands for all inputs on which the builds part ways for one cause.
type Difference struct {
	Kind  Kind   `json:"kind"`
	Input string `json:"input"`
	// Change is an index of Changes: the likeliest of those that the input reaches. It is nil if there is none.
	Change *int `json:"change"`
	// Old and New say in words what each build does.
	Old      string              `json:"old"`
	New      string              `json:"new"`
	OldCrash *trace.Crash        `json:"old_crash,omitempty"`
	NewCrash *trace.Crash        `json:"new_crash,omitempty"`
	Mismatch *behaviour.Mismatch `json:"mismatch,omitempty"`
	// Mended is set for a crash that is still there: an input on which the same crash is gone. So the fix does not hold.
	Mended string `json:"mended_input,omitempty"`
}

// Cause says in words what a difference is tied to.
func (r *Result) Cause(d *Difference) string {
	if d.Change == nil {
		return "the input runs no changed code"
	}
	return "at the change " + r.Changes[*d.Change].Label()
}

// Verdict says whether the fix of a crash holds, or is "".
func (r *Result) Verdict(d *Difference) string {
	crashesThere := func(other *Difference) bool {
		return other.NewCrash != nil && other.Change != nil && d.Change != nil && *other.Change == *d.Change
	}
	switch {
	case d.Mended != "":
		return "the fix does not hold: it mends only inputs like " + d.Mended
	case d.Kind == Fixed && slices.ContainsFunc(r.Differences, crashesThere):
		return "the new build has another crash at the same change, so the fix may not hold"
	case d.Kind == Fixed && r.VariantRuns > 0:
		return "no variant crashed the new build there, in " + text.Count(r.VariantRuns, "run")
	case d.Kind == Fixed:
		return "there was no time to seek a variant; the same command goes on"
	}
	return ""
}

// Counts returns how many changes were reached, and how many cannot be.
func (r *Result) Counts() (reached, unreachable int) {
	for _, c := range r.Changes {
		if c.Reached {
			reached++
		} else if c.Unreachable {
			unreachable++
		}
	}
	return reached, unreachable
}

// Summary says in a line how much was tested.
func (r *Result) Summary() string {
	if r.Identical {
		return "the two builds are identical, so there is nothing to test"
	}
	reached, unreachable := r.Counts()
	others := ""
	if unreachable > 0 {
		others = fmt.Sprintf(", and this program never runs %d", unreachable)
	}
	return fmt.Sprintf("%d of %s reached%s; %s compared; %s", reached, text.Count(len(r.Changes), "change"), others,
		text.Count(r.Compared, "input"), text.Count(len(r.Differences), "difference"))
}

// IsFolder reports whether a folder is that of a patch's test.
func IsFolder(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, resultFile))
	return err == nil
}

// CampaignIn returns the folder of the campaign on one side.
func CampaignIn(folder string, isOld bool) string {
	if isOld {
		return filepath.Join(folder, sideNames[old])
	}
	return filepath.Join(folder, sideNames[current])
}

// Read returns what a folder holds. The paths of inputs are made to fit where that lies now.
func Read(folder string) (*Result, error) {
	r := &Result{}
	if err := record.Read(folder, resultFile, r); err != nil {
		return nil, err
	}
	damaged := fmt.Errorf("%s is damaged; delete it, and run the same command again", filepath.Join(folder, resultFile))
	for _, c := range r.Changes {
		if c == nil {
			return nil, damaged
		}
	}
	for _, d := range r.Differences {
		if d == nil || d.Change != nil && (*d.Change < 0 || *d.Change >= len(r.Changes)) {
			return nil, damaged
		}
		d.Input = filepath.Join(folder, differencesDir, filepath.Base(d.Input))
		if d.Mended != "" {
			d.Mended = filepath.Join(folder, mendedDir, filepath.Base(d.Mended))
		}
	}
	return r, nil
}

func (r *Result) save(folder string) error { return record.Write(folder, resultFile, r) }

// takeFolder locks the folder, and reads what an earlier test has left there.
func (j *job) takeFolder() (release func(), _ error) {
	folder := j.Fuzz.Folder
	entries, _ := os.ReadDir(folder) // Lock says why, if that matters
	if _, err := os.Stat(filepath.Join(folder, buildsDir)); len(entries) > 0 && !IsFolder(folder) && err != nil {
		return nil, fmt.Errorf("%s holds something else than the test of a patch; give -o a new folder", folder)
	}
	lock, err := corpus.Lock(folder)
	if err != nil {
		return nil, err
	}
	j.result, err = Read(folder)
	if errors.Is(err, fs.ErrNotExist) {
		j.result = &Result{Version: record.Version, Differences: []*Difference{}}
		err = os.MkdirAll(filepath.Join(folder, buildsDir), 0o755)
	}
	if err != nil {
		lock.Close()
		return nil, err
	}
	j.result.Notes = nil
	return lock.Close, nil
}

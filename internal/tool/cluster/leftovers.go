package cluster

import (
	"crypto/sha256"
	"strings"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/run/trace"
)

// A gathering runs the workers' findings again, and keeps only what it sees for itself. But this machine may differ from
// the nodes, and a worker may have died before it sent all. So what the workers saw and the gathering did not is copied.

// untriedCrash describes a crash that this folder's own campaign has yet to confirm.
const untriedCrash = "kind:crash,why:untried,like:worker"

// leftovers adds to a campaign's unconfirmed findings.
type leftovers struct {
	folder *corpus.Folder
	known  map[[sha256.Size]byte]bool // the inputs that the folder holds as crashes or as unconfirmed
	causes map[string]bool            // of its crashes
}

// keepLeftovers returns how many unconfirmed findings the campaign's folder has afterwards.
func (c Campaign) keepLeftovers() (int, error) {
	folder, err := corpus.Lock(c.Folder)
	if err != nil {
		return 0, err
	}
	defer folder.Close()
	if err := folder.Prepare(); err != nil {
		return 0, err
	}
	l := leftovers{folder, map[[sha256.Size]byte]bool{}, map[string]bool{}}
	if err := eachFinding(c.Folder, l.note); err != nil {
		return 0, err
	}
	for task := range c.Tasks {
		if err := eachFinding(c.workerFolder(task), l.keep); err != nil {
			return 0, err
		}
	}
	return len(corpus.List(c.Folder, corpus.Unconfirmed)), nil
}

func eachFinding(campaign string, visit func(kind corpus.Kind, name string, input []byte) error) error {
	for _, kind := range []corpus.Kind{corpus.Crashes, corpus.Unconfirmed} {
		names, err := corpus.Names(campaign, kind)
		if err != nil {
			return err
		}
		for _, name := range names {
			input, err := corpus.Read(campaign, kind, name)
			if err != nil {
				return err
			}
			if err := visit(kind, name, input); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l leftovers) note(_ corpus.Kind, name string, input []byte) error {
	l.known[sha256.Sum256(input)] = true
	if cause := corpus.Field(name, trace.CauseField); cause != "" {
		l.causes[cause] = true
	}
	return nil
}

func (l leftovers) keep(kind corpus.Kind, name string, input []byte) error {
	cause := corpus.Field(name, trace.CauseField)
	if l.known[sha256.Sum256(input)] || l.causes[cause] {
		return nil
	}
	_, description, _ := strings.Cut(name, ",")
	if kind == corpus.Crashes {
		description = untriedCrash + "," + trace.CauseField + ":" + cause
	}
	if _, err := l.folder.Save(corpus.Unconfirmed, description, input); err != nil {
		return err
	}
	return l.note(kind, name, input)
}

package finding

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/run/control"
)

// Proof is a small input that reaches a call site, by its name in reached/, and the arguments that it controls there.
type Proof struct {
	Input      string
	Controlled []control.Argument
}

// awaitProof takes a target's first reach. An earlier campaign's proof stands if its file is still there. The caller holds the mutex.
func (b *Book) awaitProof(target int, input []byte) {
	if b.config.IsSite == nil || !b.config.IsSite(target) {
		return
	}
	t := &b.summary.Targets[target]
	if past, ok := b.pastProofs[t.Name]; ok {
		t.Input, t.Controlled = past.Input, past.Controlled
	} else {
		b.unproven[target] = input
	}
}

// Unproven returns the first call site that is reached and has no proof, and an input that reaches it.
func (b *Book) Unproven() (target int, input []byte, ok bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if len(b.unproven) == 0 {
		return 0, nil, false
	}
	target = slices.Min(slices.Collect(maps.Keys(b.unproven)))
	return target, b.unproven[target], true
}

// Controlled returns the arguments that a call site's proof controls, or nil if it has none.
func (b *Book) Controlled(target int) []control.Argument {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.summary.Targets[target].Controlled
}

// Prove keeps an input that has reached a call site in a fresh process. With nil, the one that the site has stands.
func (b *Book) Prove(target int, input []byte, controlled []control.Argument) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	t := &b.summary.Targets[target]
	if input != nil {
		description, key := fmt.Sprintf("target:%d,op:prove", target), keyOf(corpus.Reached, input)
		if control.RiskOf("", controlled) == control.ControlledCommand {
			description, key = description+",warning:runs-a-command", keyOf(corpus.Reached+" command", input)
			b.config.Log("warning: %s: %s", t.Name, control.CommandWarning)
		}
		if _, err := b.keep(corpus.Reached, description, key, input); err != nil {
			return err
		}
		t.Input = b.saved[key]
	}
	t.Controlled = controlled
	delete(b.unproven, target)
	b.finishIfAllReached()
	return nil
}

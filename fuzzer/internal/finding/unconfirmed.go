package finding

import (
	"fmt"

	"github.com/sieverw/sieverw/corpus"
)

// Why is the reason for which a finding is unconfirmed. It stands in the file's name.
type Why string

// The reasons.
const (
	Untried          Why = "untried"            // the campaign ended first
	NotRepeated      Why = "not-repeated"       // a fresh process did not do the same
	OriginalSurvives Why = "original-survives"  // the rewritten program crashes again, and the original does not
	OriginalTimesOut Why = "original-times-out" // the original was still running when its time was up
	MemoryLimit      Why = "memory-limit"       // the original survives, and allocates more than the limit allows
	NotAFault        Why = "not-a-fault"        // a signal ends the original too, but not one that means a bug
)

// The fields of an unconfirmed finding's name.
const kindField, whyField, likeField = "kind", "why", "like"

// So many inputs are saved for each signature and reason, and for each kind. The rest are counted.
const savedPerSignature, savedPerKind = 3, 500

// doubt is a class of unconfirmed findings.
type doubt struct {
	kind Kind
	why  Why
	like signature
}

func doubtOf(name string) doubt {
	return doubt{
		Kind(corpus.Field(name, kindField)),
		Why(corpus.Field(name, whyField)),
		signature(corpus.Field(name, likeField)),
	}
}

// doubts counts the files in unconfirmed/.
type doubts struct {
	byClass map[doubt]int
	byKind  map[Kind]int
	told    map[doubt]bool // with no signature
}

func newDoubts() doubts { return doubts{map[doubt]int{}, map[Kind]int{}, map[doubt]bool{}} }

// countFile notes that a file has come, or with a change of -1, gone. The caller holds the mutex.
func (b *Book) countFile(d doubt, change int) {
	b.doubts.byClass[d] += change
	b.doubts.byKind[d.kind] += change
	b.summary.Unconfirmed += change
	b.summary.UnconfirmedSaved += change
}

// addUnconfirmed saves a finding that is not confirmed, or counts it if enough like it are saved.
func (b *Book) addUnconfirmed(kind Kind, why Why, like signature, input []byte) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	d := doubt{kind, why, like}
	if b.doubts.byClass[d] >= savedPerSignature || b.doubts.byKind[kind] >= savedPerKind {
		b.summary.Unconfirmed++
		return nil
	}
	description := fmt.Sprintf("%s:%s,%s:%s,%s:%s", kindField, kind, whyField, why, likeField, like)
	name, err := b.keep(corpus.Unconfirmed, description, unconfirmedKey(d, input), input)
	if name == "" {
		return err
	}
	b.countFile(d, 1)
	if class := (doubt{kind: kind, why: why}); !b.doubts.told[class] {
		b.doubts.told[class] = true
		b.tell("unconfirmed %s (%s), saved as unconfirmed/%s", kind, why, name)
	}
	return nil
}

// unconfirmedKey tells the same bytes apart by kind and reason, as a trial may replace one file with another.
func unconfirmedKey(d doubt, input []byte) savedKey {
	return keyOf(corpus.Kind(string(d.kind)+":"+string(d.why)), input)
}

// addUnsaved counts crashes that were like unconfirmed ones.
func (b *Book) addUnsaved(count int) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.summary.Unconfirmed += count
}

// removeUnconfirmed deletes an untried finding whose trial is over.
func (b *Book) removeUnconfirmed(name string) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.countFile(doubtOf(name), -1)
	return b.config.Remove(corpus.Unconfirmed, name)
}

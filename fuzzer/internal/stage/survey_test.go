package stage

import (
	"bytes"
	"testing"

	"github.com/sieverw/sieverw/fuzzer/internal/fake"
)

// readsStrictly takes sections of a tag, a length and words with no zero, which must fill the input.
func readsStrictly(in []byte, run *fake.Run) {
	at := len("HEAD")
	for at+2 <= len(in) && at+2+int(in[at+1]) <= len(in) && !bytes.Contains(in[at:at+2+int(in[at+1])], []byte{0}) {
		at += 2 + int(in[at+1])
	}
	if at == len(in) {
		run.Hit(marked)
	} else {
		run.Result.Code = 1
	}
}

func TestTheSectionsOfAStrictFormatAreFoundByFillingIt(t *testing.T) {
	b := newBench(t, "HEAD\x81\x03one\x82\x05three\x83\x04four", readsStrictly)
	b.entry.Accepted = true
	b.check(newSurveyor(b.tools).Run(b.turn()))
	if l := b.entry.Layout; len(l) != 3 || l[0].At != 5 || l[1].At != 10 || l[2].At != 17 {
		t.Errorf("the layout is %+v", l)
	}
}

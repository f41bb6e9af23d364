package tests

import (
	"fmt"
	"testing"
	"time"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/campaign/share"
)

// fillStore sends a store so many bundles of dull inputs, and after them all, one that holds a key of relay.c.
func (b *bench) fillStore(address string, bundles int) {
	p, err := program.Open(b.path("program.sieve"))
	b.check(err)
	store, err := share.Open(share.Access{Address: address})
	b.check(err)
	client := share.NewClient(store, "early", record.Digest(p), record.RewriteID(p))
	for i := range bundles {
		client.Add(share.Bundle{Inputs: [][]byte{fmt.Append(nil, "dull ", i)}})
		b.check(client.Send(b.Context(), time.Now().Add(-time.Hour), false))
	}
	client.Add(share.Bundle{Inputs: [][]byte{[]byte("\x91k3\xe7")}})
	b.check(client.Send(b.Context(), time.Now().Add(-time.Minute), true))
}

func TestJoiningAStoreWithABacklog(t *testing.T) {
	t.Parallel()
	const bundles = 2100 // three portions
	b := newBench(t)
	b.sh("gcc -O2 -w $DATA/programs/relay.c -o program; sieverw rewrite program; mkdir store")
	b.fillStore(b.path("store"), bundles)

	gathered, err := fuzzer.Run(t.Context(), fuzzer.Options{
		Command: []string{b.path("program.sieve"), "@@"}, Targets: []string{"note"},
		Folder: b.path("gathered"), Store: b.path("store"), Gather: true,
	})
	b.check(err)
	if gathered.Sharing.Received != bundles+1 || gathered.Sharing.Behind || !gathered.Reached {
		t.Errorf("reached is %v, with %+v", gathered.Reached, gathered.Sharing)
	}

	// A worker fuzzes while the rest arrives. It cannot find the key by itself.
	var s fuzzer.Status
	b.decode(b.sh("sieverw fuzz -t note -o out --share store -V 2m --stop-on reach --json program.sieve @@"), &s)
	b.expect(b.read(b.inputs(corpus.Reached)[0]), "k3")
	if s.Runs < 2*bundles {
		t.Errorf("it made only %d runs meanwhile", s.Runs)
	}
}

package stage

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/sieverw/sieverw/fuzzer/internal/fake"
	"github.com/sieverw/sieverw/fuzzer/internal/mutate"
	"github.com/sieverw/sieverw/fuzzer/internal/runner"
	"github.com/sieverw/sieverw/internal/run/hooks"
)

const recordSize = len(seed) + 4

func sealed(body string) []byte {
	return binary.LittleEndian.AppendUint32([]byte(body), crc32.ChecksumIEEE([]byte(body)))
}

// sealedBench has a seed of eight records, each with a CRC. The goal needs a number in the first.
func sealedBench(t *testing.T, stored func(uint32) uint32) *bench {
	records := sealed(seed)
	for i := range 7 {
		records = append(records, sealed(string(bytes.Repeat([]byte{byte(0x80 + i)}, len(seed))))...)
	}
	return newBench(t, string(records), func(in []byte, run *fake.Run) {
		for record := range slices.Chunk(in, recordSize) {
			record = padded(record)
			if !run.Equal(0, 4, uint64(crc32.ChecksumIEEE(record[:len(seed)])), uint64(stored(binary.LittleEndian.Uint32(record[len(seed):])))) {
				return
			}
		}
		run.Hit(marked)
		if run.Equal(1, 4, number(in), 0xdeadbeef) {
			run.Hit(goal)
		}
	}, hooks.Comparison{}, hooks.Comparison{Constant: true})
}

func asItIs(sum uint32) uint32 { return sum }

func TestAFindBehindChecksumsIsMendedAndRunForReal(t *testing.T) {
	b := sealedBench(t, asItIs)
	b.check(b.tools.checksums.findInSeed(b.turn()))
	if b.tools.checksums.at(0) == nil || b.tools.checksums.at(1) != nil {
		t.Fatalf("the checksums are %v", b.tools.checksums.known)
	}
	undo := b.tools.checksums.setBlind(true)
	b.check(newAim(b.tools, newSolver(b.tools)).Run(b.turnAt(start)))
	undo()
	if len(b.found) != 1 || len(b.runner.Plan.Hooks) > 0 {
		t.Fatalf("passed %d times, leaving the hooks %v", len(b.found), b.runner.Plan.Hooks)
	}
	if r, err := b.tools.Runs.One(b.found[0].Input, runner.Options{Trace: true}); err != nil || !r.Trace.Has(goal) {
		t.Errorf("the find does not pass by itself: %v", err)
	}
}

func TestSolveFindsChecksumsToo(t *testing.T) {
	b := sealedBench(t, asItIs)
	b.solve()
	if len(b.found) != 1 {
		t.Errorf("passed %d times", len(b.found))
	}
}

func TestWhatCannotBeMendedIsNoFindAndStaysNews(t *testing.T) {
	mask := uint32(0)
	b := sealedBench(t, func(sum uint32) uint32 { return sum ^ mask })
	b.check(b.tools.checksums.findInSeed(b.turn()))
	mask = 0x5a5a5a5a
	defer b.tools.checksums.setBlind(true)()
	winner := slices.Clone(b.entry.Data)
	binary.LittleEndian.PutUint32(winner[4:], 0xdeadbeef)
	for range leastFailures {
		m := havocOf(b.tools, b.turn())
		m.count, m.next = 1, runner.Each(winner)
		_, err := b.tools.try(m)
		b.check(err)
	}
	if len(b.found) > 0 || b.runner.Virgin[goal]&1 == 0 || b.tools.checksums.arePassed() {
		t.Errorf("%d finds; the goal's buckets are %#x; still blind: %v", len(b.found), b.runner.Virgin[goal], b.tools.checksums.arePassed())
	}
}

func TestTheSumOfASmallHeaderIsFoundInALargeFile(t *testing.T) {
	const headerAt, headerSize = 1000, 2
	filling := bytes.Repeat([]byte{0x99}, headerAt)
	for random := range uint64(20) {
		b := newBench(t, string(slices.Concat(filling, sealed("\x01\x02"), filling)), func(in []byte, run *fake.Run) {
			header := in[headerAt:]
			run.Equal(0, 4, uint64(crc32.ChecksumIEEE(header[:headerSize])), uint64(binary.LittleEndian.Uint32(header[headerSize:])))
		}, hooks.Comparison{})
		b.tools.Mutator.Rand = mutate.NewRand(random)
		b.check(b.tools.checksums.findInSeed(b.turn()))
		if b.tools.checksums.at(0) == nil {
			t.Errorf("not found with the seed %d", random)
		}
	}
}

package trace

import (
	"slices"
	"testing"
)

const doubleFree = `a warning of the program's
==7==ERROR: AddressSanitizer: attempting double-free on 0x602000000010 in thread T0:
    #0 0x7f0 in free (/lib/libasan.so.8+0xb76a7)
    #1 0x555  (/opt/my tools/p+0x11bf) (BuildId: 12ab)

0x602000000010 is located 0 bytes inside of 8-byte region [0x602000000010,0x602000000018)
freed by thread T0 here:
    #0 0x556  (/opt/p+0x11af)

previously allocated by thread T0 here:
    #0 0x557  (/opt/p+0x119f)

Thread T1 created by T0 here:
    #0 0x558  (/opt/p+0x118f)

SUMMARY: AddressSanitizer: double-free (/lib/libasan.so.8+0xb76a7)
`

func TestParseSanitizerReport(t *testing.T) {
	r := parseSanitizerReport(doubleFree)
	if r.kind != "double-free" || r.access != "0 bytes inside of 8-byte region" ||
		!slices.Equal(r.stack, []location{{"/lib/libasan.so.8", 0xb76a8}, {"/opt/my tools/p", 0x11c0}}) ||
		!slices.Equal(r.freed, []location{{"/opt/p", 0x11b0}}) || !slices.Equal(r.allocated, []location{{"/opt/p", 0x11a0}}) {
		t.Errorf("%+v", r)
	}
	if r := parseSanitizerReport("ERROR: no such file\n"); r != nil {
		t.Errorf("an ordinary error gives %+v", r)
	}
}

var panicMessages = []string{
	"thread 'main' panicked at 'too long', src/a b.rs:4:60\nnote: run with\n",
	"\nthread 'main' panicked at src/a b.rs:4:60:\ntoo long\nnote: run with\n",
	"\nthread 'main' (77) panicked at src/a b.rs:4:60:\ntoo long\n",
}

func TestReadPanic(t *testing.T) {
	for _, said := range panicMessages {
		s := scene{Crash: &Crash{}}
		s.readPanic(said, nil)
		if s.Kind != "panic" || s.Location != "src/a b.rs:4:60" || s.Message != "too long" {
			t.Errorf("%q gives %+v", said, s.Crash)
		}
	}
}

func FuzzReports(f *testing.F) {
	for _, said := range append(panicMessages, doubleFree) {
		f.Add(said)
	}
	f.Fuzz(func(t *testing.T, said string) {
		if r := parseSanitizerReport(said); r != nil && r.kind == "" {
			t.Errorf("%+v has no kind", r)
		}
		s := scene{Crash: &Crash{}}
		s.readPanic(said, nil)
		if s.panics != nil && len(s.marks()) == 0 {
			t.Errorf("%+v has no cause", s.Crash)
		}
	})
}

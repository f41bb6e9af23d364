package peer

import (
	"testing"

	"golang.org/x/sys/unix"
)

const (
	anyPort80  = "\x02\x00\x00\x50\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	mappedPort = "\x0a\x00\x01\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xff\xff\x7f\x00\x00\x02"
)

func TestAddressesAsProgramsGiveThem(t *testing.T) {
	for bytes, want := range map[string]string{
		anyPort80: "tcp:80 127.0.0.1", mappedPort: "tcp:256 127.0.0.2",
		"\x01\x00/run/a\x00junk": "unix:/run/a /run/a", "\x01\x00\x00name": "unix:@name @name", anyPort80[:8]: "", "\x01": "",
	} {
		got := ""
		if a, errno := parseAddress([]byte(bytes)); errno == 0 {
			got = a.socket(unix.SOCK_STREAM).String() + " " + a.reachable().host()
		}
		if got != want {
			t.Errorf("%q gives %q", bytes, got)
		}
	}
}

func FuzzParseAddress(f *testing.F) {
	for _, seed := range []string{anyPort80, mappedPort, "\x01\x00\x00name", "\x01\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, bytes []byte) {
		if a, errno := parseAddress(bytes); errno == 0 {
			if again, errno := parseAddress(a.bytes()); errno != 0 || again != a {
				t.Errorf("%+v comes back as %+v", a, again)
			}
		}
	})
}

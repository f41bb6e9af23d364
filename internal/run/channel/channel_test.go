package channel

import (
	"strings"
	"testing"
)

func TestSocketsAsTheyAreTyped(t *testing.T) {
	for spec, want := range map[string]string{
		"tcp:80": "tcp:80", " UDP:053\r\n": "udp:53", "unix:/run/a:b": "unix:/run/a:b", "unix:@name": "unix:@name",
		"tcp:0": "", "tcp:65536": "", "tcp:example.test:80": "", "80": "", "unix:": "", "unix:" + strings.Repeat("a", 200): "",
	} {
		if s, err := ParseSocket(spec); (err != nil) != (want == "") || err == nil && s.String() != want {
			t.Errorf("%q gives %v, %v", spec, s, err)
		}
	}
}

func FuzzParseSocket(f *testing.F) {
	f.Add("tcp:80")
	f.Add("unix:a b")
	f.Fuzz(func(t *testing.T, spec string) {
		s, err := ParseSocket(spec)
		if err != nil {
			return
		}
		var again Socket
		if err := again.UnmarshalText([]byte(s.String())); err != nil || again != s {
			t.Errorf("%v comes back as %v, %v", s, again, err)
		}
	})
}

func TestOfARelativeSocketPathOnlyTheNameCounts(t *testing.T) {
	for paths, want := range map[[2]string]bool{
		{"/run/a", "/run/a"}: true, {"/run/a", "/tmp/a"}: false, {"run/a", "/tmp/a"}: true, {"/run/a", "./a"}: true, {"a", "b"}: false,
	} {
		if s, _ := ParseSocket("unix:" + paths[0]); s.HasPath(paths[1]) != want {
			t.Errorf("%q: not %v", paths, want)
		}
	}
}

func TestChannelsThatCannotBe(t *testing.T) {
	for want, flags := range map[string]Flags{
		"the whole input is messages": {Socket: "tcp:1", Calls: []string{"f(data)"}},
		"goes to the calls":           {Files: []string{"-"}, Calls: []string{"f(data)"}},
		"limit of 15":                 {Variables: strings.Split("abcdefghijklmnop", "")},
		"twice":                       {Files: []string{"a", "./a"}},
		"count from 1":                {Args: []int{3}},
		"--env NAME=VALUE":            {Variables: []string{"A=1"}},
	} {
		c, err := flags.Parse()
		if err == nil {
			err = c.Validate(2)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, not %q", err, want)
		}
	}
}

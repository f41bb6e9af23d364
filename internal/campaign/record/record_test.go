package record

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sieverw/sieverw/internal/binary/target"
	"github.com/sieverw/sieverw/internal/run/executor"
)

func FuzzNamesSurvive(f *testing.F) {
	for _, name := range []string{"", "caf\xe9", "café\ufffd", "\xff\xfe\x00", "\U0010fee9", "\xf4\x8f"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		campaign := func() *Campaign {
			return &Campaign{
				Program: name, Invocation: executor.Invocation{Args: []string{name}}, Targets: []target.Saved{{Name: name}},
				Inherited: &Fingerprint{Tags: map[string]string{name: ""}},
			}
		}
		folder, written, read := t.TempDir(), campaign(), &Campaign{}
		if err := errors.Join(Write(folder, CampaignFile, written), Read(folder, CampaignFile, read)); err != nil {
			t.Fatal(err)
		}
		data, _ := os.ReadFile(filepath.Join(folder, CampaignFile))
		if !reflect.DeepEqual(read, campaign()) || !reflect.DeepEqual(written, campaign()) || !utf8.Valid(data) {
			t.Errorf("wrote %+v, read %+v", written, read)
		}
	})
}

func TestOnlyTheCampaignFileHasLaterVersions(t *testing.T) {
	for name, readable := range map[string]int{CampaignFile: 3, StatusFile: 1} {
		for _, version := range []int{readable, readable + 1} {
			folder := t.TempDir()
			err := errors.Join(Write(folder, name, Campaign{Version: version}), Read(folder, name, &Campaign{}))
			if (err == nil) != (version == readable) {
				t.Errorf("version %d of %s: %v", version, name, err)
			}
		}
	}
}

func TestChangedVariables(t *testing.T) {
	for name, value := range map[string]string{
		"XDG_STATE_HOME": t.TempDir(), "PIN": "1234", "SAME": "1", "GONE": "1", "OLDPWD": "/a",
	} {
		t.Setenv(name, value)
	}
	c := &Campaign{}
	c.Inherited = fingerprintOf(c.Invocation.Inherited())
	t.Setenv("PIN", "1235")
	t.Setenv("NEW", "")
	t.Setenv("OLDPWD", "/b")
	_ = os.Unsetenv("GONE")
	if got := c.ChangedVariables(); !slices.Equal(got, []string{"GONE", "NEW", "PIN"}) {
		t.Errorf("changed: %q", got)
	}
	// Whoever has the folder but not the key can neither compare values, nor test a guess.
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	guess := fingerprintOf([]string{"PIN=1234"})
	if got := strings.Join(c.ChangedVariables(), " "); got != "GONE NEW" || guess.Tags["PIN"] == c.Inherited.Tags["PIN"] {
		t.Errorf("with another key, changed: %q; tags %v and %v", got, guess.Tags["PIN"], c.Inherited.Tags["PIN"])
	}
}

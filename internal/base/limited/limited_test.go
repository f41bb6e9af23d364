package limited

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAFileMayReachItsLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "four")
	if err := os.WriteFile(path, []byte("1234"), 0o644); err != nil {
		t.Fatal(err)
	}
	if data, err := ReadFile(path, 4); string(data) != "1234" || err != nil {
		t.Errorf("at the limit: %q, %v", data, err)
	}
	if _, err := ReadFile(path, 3); !errors.As(err, new(*Error)) {
		t.Errorf("over the limit: %v", err)
	}
}

func TestAnEndlessFileIsRefusedByName(t *testing.T) {
	_, err := ReadFile("/dev/zero", 1<<20)
	if want := "/dev/zero is larger than the limit of 1.0 MiB"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

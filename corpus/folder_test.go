package corpus

import (
	"strings"
	"testing"
	"time"
)

func TestALockIsAwaitedOnlyWhileItsHolderEnds(t *testing.T) {
	path := t.TempDir()
	first, err := Lock(path)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Lock(path); err == nil || !strings.Contains(err.Error(), "another campaign is running") {
		t.Fatalf("a folder that is in use gives %v", err)
	}
	time.AfterFunc(10*time.Millisecond, first.Close)
	second, err := Lock(path)
	if err != nil {
		t.Fatal(err)
	}
	second.Close()
}

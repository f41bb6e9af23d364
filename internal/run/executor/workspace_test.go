package executor

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func contentOf(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func TestUsersFileIsNeverTheInput(t *testing.T) {
	dir := t.TempDir()
	mine, how := dir+"/job.cfg", Invocation{InputName: "job.cfg", Folder: dir}
	check(t, os.WriteFile(mine, []byte("precious"), 0o600))
	w, err := newWorkspace(how, dir+"/scratch", true)
	check(t, err)
	check(t, w.Reset([]byte("input")))
	if w.Input != mine || contentOf(w.Policy.StandIns[mine]) != "input" || slices.Contains(w.Policy.Writable, mine) {
		t.Errorf("with a namespace: %+v", w)
	}
	w.Remove()
	if _, err := newWorkspace(how, dir+"/scratch", false); err == nil || !strings.Contains(err.Error(), mine) {
		t.Errorf("with none: %v", err)
	}
	if contentOf(mine) != "precious" {
		t.Errorf("the file holds %q", contentOf(mine))
	}
}

func TestWorkspacesTakeTurnsAtOneFile(t *testing.T) {
	dir := t.TempDir()
	how := Invocation{InputName: dir + "/job.cfg"}
	done := make(chan struct{})
	for _, name := range []string{"first", "second"} {
		w, err := newWorkspace(how, filepath.Join(dir, name), false)
		check(t, err)
		go func() {
			defer func() { done <- struct{}{} }()
			for range 200 {
				release := w.Hold()
				if err := w.Reset([]byte(name)); err != nil || contentOf(w.Input) != name {
					t.Errorf("%s finds %q, %v", name, contentOf(w.Input), err)
				}
				release()
			}
		}()
	}
	<-done
	<-done
	if left := contentOf(how.InputName); left != "" {
		t.Errorf("the file is left with %q, and so would be taken for the user's", left)
	}
}

func TestResetFollowsNoLink(t *testing.T) {
	dir := t.TempDir()
	w, err := NewWorkspace(Invocation{InputName: "conf/job.cfg"}, dir+"/scratch")
	check(t, err)
	check(t, os.WriteFile(dir+"/job.cfg", []byte("precious"), 0o600))
	for link, target := range map[string]string{w.Input: dir + "/job.cfg", filepath.Dir(w.Input): dir} {
		check(t, os.RemoveAll(link), os.Symlink(target, link), os.WriteFile(w.Temporary+"/left", nil, 0o600))
		check(t, w.Reset([]byte("input")))
		left, _ := os.ReadDir(w.Temporary)
		if contentOf(dir+"/job.cfg") != "precious" || contentOf(w.Input) != "input" || len(left) > 0 {
			t.Errorf("after a link at %s: %q, %q, %v", link, contentOf(dir+"/job.cfg"), contentOf(w.Input), left)
		}
	}
	if _, err := NewWorkspace(Invocation{InputName: "../job.cfg"}, dir+"/scratch"); err == nil {
		t.Error("a name that leaves the scratch folder was taken")
	}
}

func TestWhichVariablesAreKept(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my files")
	check(t, os.Mkdir(dir, 0o700), os.WriteFile(dir+"/known.supp", nil, 0o600))
	t.Chdir(dir)
	for name, value := range map[string]string{
		"LD_LIBRARY_PATH": "lib::$ORIGIN/x;/abs", "LD_PRELOAD": "./shim.so libm.so.6:/abs/a.so", "LD_API_KEY": "secret",
		"LSAN_OPTIONS": "suppressions=known.supp:verbosity=0", "MODE": "inherited", "AWS_SECRET_ACCESS_KEY": "secret",
	} {
		t.Setenv(name, value)
	}
	how := Invocation{Env: []string{"MODE=given"}}.Anchored()
	for name, want := range map[string]string{
		"LD_LIBRARY_PATH": dir + ":" + dir + "/lib:" + dir + ":$ORIGIN/x:/abs", "LD_PRELOAD": "shim.so:libm.so.6:/abs/a.so",
		"LSAN_OPTIONS": `suppressions="` + dir + `/known.supp":verbosity=0`, "MODE": "given", "LD_API_KEY": "",
	} {
		if got := Lookup(how.Env, name); got != want {
			t.Errorf("%s is kept as %q, want %q", name, got, want)
		}
	}
	t.Setenv("LD_AUDIT", "/set/later.so")
	w, err := NewWorkspace(Invocation{Env: []string{"MORE=1"}}.Anchored().Continuing(how), "scratch")
	check(t, err)
	later, err := NewWorkspace(how, "later")
	check(t, err)
	env := later.Process("program").Env
	if Lookup(env, "LD_AUDIT") != "" || Lookup(env, "LD_API_KEY") != "secret" || Lookup(env, "AWS_SECRET_ACCESS_KEY") != "" {
		t.Error("the program gets a later loader's variable or the store's key, or misses an inherited one")
	}
	if Lookup(w.Env, "MODE") != "given" || Lookup(w.Env, "MORE") != "1" {
		t.Errorf("a resumed campaign keeps %q", w.Env)
	}
}

func TestPathsInAnArgument(t *testing.T) {
	for text, want := range map[string]string{
		"-I/tmp/a/b": "/tmp/a/b", "--config=/tmp/my file": "/tmp/my file", "/usr/lib:/tmp/my lib:/lib": "/tmp/my lib",
		"in=/tmp/a,out=b": "/tmp/a", "/home/a link/x": "/home/a link/x",
	} {
		if paths := pathsIn(text); !slices.Contains(paths, want) {
			t.Errorf("%q gives %q, without %q", text, paths, want)
		}
	}
}

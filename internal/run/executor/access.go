package executor

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"github.com/sieverw/sieverw/internal/run/sandbox"
)

// This file is for a program that gives up root before it opens its input. The campaign's folder may be closed to its new user.

// grantAccess moves the workspace, if the program has become a user who cannot get to the input there.
func (e *Executor) grantAccess() error {
	w := e.Workspace
	if !e.signs.leftRoot || w.Needs.Access || w.UsesStdin || w.OutsideInput() != "" || isPublic(w.Input) {
		return nil
	}
	e.stopServer()
	w.Needs.Access = true
	err := w.renew()
	describe(&e.setup, e.Config)
	return err
}

// isPublic reports whether every user may read a file.
func isPublic(path string) bool {
	const othersRead, othersEnter = 0o004, 0o001
	for wanted := os.FileMode(othersRead); ; path, wanted = filepath.Dir(path), othersEnter {
		if info, err := os.Stat(path); err != nil || info.Mode()&wanted == 0 {
			return false
		}
		if path == "/" {
			return true
		}
	}
}

// renew makes the workspace again, for needs that have changed. Nothing may run in it.
func (w *Workspace) renew() error {
	how := w.Invocation
	how.Policy = w.policy
	w.Remove()
	fresh, err := NewWorkspace(how, w.Scratch)
	if err != nil {
		return err
	}
	fresh.Core = w.Core
	fresh.Host(w.hosted)
	*w = *fresh
	return nil
}

// moveToPublic takes a scratch folder that any user can enter, but only one who is told its name.
func (w *Workspace) moveToPublic() error {
	const onlyEnter = 0o711
	public := filepath.Join(sandbox.Tmp, "sieverw-"+rand.Text())
	if err := os.Mkdir(public, onlyEnter); err != nil {
		return err
	}
	w.public = public
	w.moveTo(filepath.Join(public, rand.Text()))
	return os.Chmod(public, onlyEnter)
}

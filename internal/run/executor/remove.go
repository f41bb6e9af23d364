package executor

import (
	"io/fs"
	"os"
	"path/filepath"
)

// removeAll removes what a run has made, also in folders whose mode keeps their owner from listing them.
// What even that cannot remove is not the program's, and can do little harm.
func removeAll(path string) {
	if os.RemoveAll(path) == nil {
		return
	}
	parent, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return
	}
	defer parent.Close()
	unlock(parent, filepath.Base(path))
	_ = os.RemoveAll(path)
}

// unlock gives the owner every right to a folder, and to those in it.
func unlock(parent *os.Root, name string) {
	info, err := parent.Lstat(name)
	if err != nil || !info.IsDir() || parent.Chmod(name, 0o700) != nil {
		return
	}
	folder, err := parent.OpenRoot(name)
	if err != nil {
		return
	}
	defer folder.Close()
	entries, _ := fs.ReadDir(folder.FS(), ".")
	for _, entry := range entries {
		unlock(folder, entry.Name())
	}
}

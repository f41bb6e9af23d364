package share

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/sieverw/sieverw/internal/base/atomicfile"
	"github.com/sieverw/sieverw/internal/base/limited"
)

// folder is a store on a shared file system.
type folder string

// isThere fails for a share that is not mounted. That must not be made anew on the local disk, nor be taken for an empty store.
func (f folder) isThere() error {
	if _, err := os.Stat(string(f)); err != nil {
		return errors.New(err.Error()) // not fs.ErrNotExist, which says that one object is gone for good
	}
	return nil
}

func (f folder) Put(_ context.Context, key string, data []byte) error {
	if err := f.isThere(); err != nil {
		return err
	}
	file := filepath.Join(string(f), key)
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(file, data, 0o644)
}

func (f folder) Get(_ context.Context, key string, limit int64) ([]byte, error) {
	data, err := limited.ReadFile(filepath.Join(string(f), key), limit)
	if err != nil {
		return nil, cmp.Or(f.isThere(), err)
	}
	return data, nil
}

func (f folder) List(_ context.Context, prefix, after string, most int) ([]Object, error) {
	if err := f.isThere(); err != nil {
		return nil, err
	}
	var objects []Object
	err := fs.WalkDir(os.DirFS(string(f)), path.Clean(prefix), func(key string, entry fs.DirEntry, err error) error {
		switch {
		case len(objects) == most:
			return fs.SkipAll
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return fmt.Errorf("%s: %w", f, err)
		case entry.IsDir() && key+"/" < after && !strings.HasPrefix(after, key+"/"):
			return fs.SkipDir
		case entry.Type().IsRegular() && key > after && entry.Name()[0] != '.':
			object := Object{Key: key}
			if info, err := entry.Info(); err == nil {
				object.Size = info.Size()
			}
			objects = append(objects, object)
		}
		return nil
	})
	return objects, err
}

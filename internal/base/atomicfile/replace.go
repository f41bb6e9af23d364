package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// CheckReplaceable refuses a path at which writing would destroy something. A file may be replaced if it is empty, or
// isOurs says from its first bytes that the same command wrote it. flag is the one that named the path.
func CheckReplaceable(path, flag string, isOurs func(head []byte) bool) error {
	const headSize = 4096
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file; give %s the name of a new one", path, flag)
	case info.Size() == 0:
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, headSize))
	if err == nil && !isOurs(head) {
		err = fmt.Errorf("%s exists, and this command did not write it; remove it, or give %s another name", path, flag)
	}
	return err
}

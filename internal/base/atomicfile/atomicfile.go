// Package atomicfile writes files so that each is whole or absent, whenever the process stops.
package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const prefix = ".writing-"

// Sweep removes from a folder the files that were never finished. No one may be writing there.
func Sweep(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			_ = os.Remove(filepath.Join(folder, entry.Name())) // one that stays is only clutter
		}
	}
}

// Write replaces the file at path.
func Write(path string, data []byte, mode fs.FileMode) error {
	return Fill(path, mode, func(f *os.File) error {
		_, err := f.Write(data)
		return err
	})
}

// Fill replaces the file at path with what fill writes.
func Fill(path string, mode fs.FileMode, fill func(*os.File) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), prefix)
	if err == nil {
		err = errors.Join(fill(f), f.Chmod(mode), f.Close())
		if err == nil {
			err = syscall.Rename(f.Name(), path) // os.Rename would look the path up once more
		}
		if err != nil {
			_ = os.Remove(f.Name()) // the first error is the one to tell
		}
	}
	return Describe(path, err)
}

// Describe turns the system's error on writing at path into one that gives the cause and the next step.
func Describe(path string, err error) error {
	var cause syscall.Errno
	if !errors.As(err, &cause) {
		return err
	}
	next := "check the path"
	switch cause {
	case syscall.ENOSPC, syscall.EDQUOT:
		next = "check the folder's free space"
	case syscall.ENOENT:
		next = "its folder does not exist, or was deleted or moved meanwhile"
	case syscall.EACCES, syscall.EPERM, syscall.EROFS:
		next = "check that you may write to its folder"
	case syscall.EFBIG:
		next = "raise ulimit -f"
	}
	return fmt.Errorf("cannot write %s: %w; %s", path, cause, next)
}

// AppendLine adds a line to a log, which starts with header. A line that does not fit on the disk is taken back.
func AppendLine(path, header, line string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return Describe(path, err)
	}
	size, err := f.Seek(0, io.SeekEnd)
	if size == 0 {
		line = header + line
	}
	if err == nil {
		_, err = f.WriteString(line)
		if err != nil {
			_ = f.Truncate(size)
		}
	}
	return Describe(path, errors.Join(err, f.Close()))
}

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
			err = os.Rename(f.Name(), path)
		}
		if err != nil {
			_ = os.Remove(f.Name()) // the first error is the one to tell
		}
	}
	return describe(path, err)
}

func describe(path string, err error) error {
	var cause *fs.PathError
	if errors.As(err, &cause) {
		return fmt.Errorf("cannot write %s: %w; check the folder and its free space", path, cause.Err)
	}
	return err
}

// AppendLine adds a line to a log, which starts with header. A line that does not fit on the disk is taken back.
func AppendLine(path, header, line string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return describe(path, err)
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
	return describe(path, errors.Join(err, f.Close()))
}

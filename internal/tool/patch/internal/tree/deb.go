package tree

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"pault.ag/go/debian/deb"

	"github.com/sieverw/sieverw/internal/base/parallel"
)

// The most that a package may unpack to.
const MaxBytes, MaxFiles = 4 << 30, 200_000

var errTooLarge = fmt.Errorf("it unpacks to more than the limit of %d GiB or %d files", MaxBytes>>30, MaxFiles)

// IsPackage reports whether a file is meant to be a Debian package, by its start or its name.
func IsPackage(file string) bool {
	return startsWith(file, "!<arch>\n") || strings.EqualFold(filepath.Ext(file), ".deb") && !IsELF(file)
}

// Unpack puts the files of a package in a new folder. It runs none of its scripts, and makes no link that leads out.
func Unpack(ctx context.Context, file *os.File, folder string) error {
	err := parallel.Catch(func() error { return unpack(ctx, file, folder) }) // the library trusts some of a file's lengths
	if err == nil {
		return nil
	}
	_ = os.RemoveAll(folder) // the cause is what matters
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errTooLarge), errors.Is(err, syscall.ENOSPC), errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("cannot unpack %s: %w; unpack it yourself, and name the folder", file.Name(), err)
	}
	return fmt.Errorf("%s is a damaged package (%.200s); fetch it again", file.Name(), err.Error())
}

func unpack(ctx context.Context, file *os.File, folder string) error {
	archive, err := deb.Load(file, file.Name())
	if err != nil {
		return err
	}
	defer archive.Close()
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	return extract(ctx, archive.Data, root)
}

// extract makes the links last, so that every entry's folder is a real one.
func extract(ctx context.Context, entries *tar.Reader, root *os.Root) error {
	links, room := map[string]string{}, int64(MaxBytes)
	for range MaxFiles {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return makeLinks(root, links)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		name := inside(entry.Name)
		room -= entry.Size
		if room < 0 {
			break
		}
		if entry.Typeflag == tar.TypeSymlink {
			links[name] = entry.Linkname
		}
		if err := cmp.Or(root.MkdirAll(path.Dir(name), 0o755), place(root, name, entry, entries)); err != nil {
			return err
		}
	}
	return errTooLarge
}

// inside takes a path as if the tree were the root.
func inside(name string) string { return cmp.Or(path.Clean("/" + name)[1:], ".") }

// place leaves out devices and their like, and any right that a file's mode gives but that to run it.
func place(root *os.Root, name string, entry *tar.Header, data io.Reader) error {
	switch entry.Typeflag {
	case tar.TypeDir:
		return root.MkdirAll(name, 0o755)
	case tar.TypeLink:
		return root.Link(inside(entry.Linkname), name)
	case tar.TypeReg:
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644|fs.FileMode(entry.Mode)&0o111)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, data)
		return cmp.Or(err, file.Close())
	}
	return nil
}

// makeLinks has each climb to the root and then go only down. One whose name a folder has taken is left out.
func makeLinks(root *os.Root, links map[string]string) error {
	for name, to := range links {
		if !path.IsAbs(to) {
			to = path.Join(path.Dir(name), to)
		}
		if err := root.Symlink(strings.Repeat("../", strings.Count(name, "/"))+inside(to), name); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

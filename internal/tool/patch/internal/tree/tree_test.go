package tree

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func archive(headers ...tar.Header) []byte {
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	for _, h := range headers {
		content := h.PAXRecords["content"]
		h.Size, h.PAXRecords = max(h.Size, int64(len(content))), nil
		_ = w.WriteHeader(&h)
		_, _ = w.Write([]byte(content))
	}
	_ = w.Close()
	return data.Bytes()
}

func file(name, content string) tar.Header {
	return tar.Header{Name: name, Mode: 0o6777, PAXRecords: map[string]string{"content": content}}
}

func link(name, to string) tar.Header {
	return tar.Header{Name: name, Linkname: to, Typeflag: tar.TypeSymlink}
}

func packed(headers ...tar.Header) []byte {
	control := archive(file("./control", "Package: a\nVersion: 1\nArchitecture: amd64\nMaintainer: none\nDescription: a\n"))
	data := []byte("!<arch>\n")
	for i, member := range [][]byte{[]byte("2.0\n"), control, archive(headers...)} {
		name := []string{"debian-binary", "control.tar", "data.tar"}[i]
		data = append(fmt.Appendf(data, "%-16s%-12d%-6d%-6d%-8d%-10d`\n", name, 0, 0, 0, 644, len(member)), member...)
	}
	return data
}

// unpacked fails the test if anything lies, or leads, outside the tree.
func unpacked(t *testing.T, data []byte) (Tree, error) {
	folder := t.TempDir()
	root := filepath.Join(folder, "tree")
	if err := os.WriteFile(filepath.Join(folder, "a.deb"), data, 0o644); err != nil {
		t.Fatal(err)
	}
	deb, err := os.Open(filepath.Join(folder, "a.deb"))
	if err != nil {
		t.Fatal(err)
	}
	defer deb.Close()
	failure := Unpack(context.Background(), deb, root)
	_ = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error {
		real, err := filepath.EvalSymlinks(path)
		if err == nil && !strings.HasPrefix(real+"/", root+"/") && path != folder && path != deb.Name() {
			t.Errorf("%s leads to %s", path, real)
		}
		return nil
	})
	return Tree(root), failure
}

var tricks = []tar.Header{
	file("./usr/lib/real", "1"), file("../../up", "2"), file("/whole", "3"), link("usr/lib/whole", "/usr/lib/real"), link("usr/far", "../../../.."),
	link("root", "/"), link("root/a/b", "../../.."), file("root/through", "4"), {Name: "hard", Linkname: "/../usr/lib/real", Typeflag: tar.TypeLink},
	{Name: "device", Typeflag: tar.TypeChar}, link("loop", "loop"),
}

func TestNothingOfAPackageLeadsOutOfItsTree(t *testing.T) {
	tree, err := unpacked(t, packed(tricks...))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"up": "2", "whole": "3", "usr/lib/whole": "1", "usr/far/up": "2", "root/through": "4", "hard": "1", "device": "", "loop": "", "../a.deb": "",
	} {
		if got, _ := os.ReadFile(tree.Find(name)); string(got) != want {
			t.Errorf("%s has %q", name, got)
		}
	}
	if info, err := os.Stat(tree.Find("up")); err != nil || info.Mode()&^0o755 != 0 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestAFoldersWholeLinksStayInside(t *testing.T) {
	tree := Tree(t.TempDir())
	real := filepath.Join(string(tree), "etc")
	if err := errors.Join(os.WriteFile(real, nil, 0o644), os.Symlink("/etc", real+".link")); err != nil || tree.Find("etc.link") != real {
		t.Errorf("got %q, %v", tree.Find("etc.link"), err)
	}
}

func TestBadPackagesLeaveNothing(t *testing.T) {
	whole := packed(file("a", strings.Repeat("x", 4000)))
	for want, data := range map[string][]byte{
		"damaged package": whole[:len(whole)-3000], "limit of 4 GiB": packed(tar.Header{Name: "a", Size: MaxBytes + 1}),
	} {
		tree, err := unpacked(t, data)
		if _, missing := os.Stat(string(tree)); err == nil || !strings.Contains(err.Error(), want) || missing == nil {
			t.Errorf("got %v, not %q", err, want)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(packed(tricks...))
	f.Fuzz(func(t *testing.T, data []byte) { _, _ = unpacked(t, data) })
}

package tests

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// hidesAStatement reports whether a header's statement does anything but declare what the header then tests.
func hidesAStatement(statement ast.Stmt) bool {
	assignment, assigns := statement.(*ast.AssignStmt)
	declares := assigns && assignment.Tok == token.DEFINE
	return statement != nil && !declares
}

// crowdedHeaders lists the headers of if and switch statements that hide a statement.
func crowdedHeaders(name string, source any) ([]string, error) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, name, source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	var places []string
	for node := range ast.Preorder(file) {
		var header ast.Stmt
		switch node := node.(type) {
		case *ast.IfStmt:
			header = node.Init
		case *ast.SwitchStmt:
			header = node.Init
		case *ast.TypeSwitchStmt:
			header = node.Init
		}
		if hidesAStatement(header) {
			places = append(places, fmt.Sprintf("%s:%d", name, files.Position(header.Pos()).Line))
		}
	}
	return places, nil
}

func TestCrowdedHeadersAreSeen(t *testing.T) {
	found, err := crowdedHeaders("a.go", `package a
		func f() {
			if x = 0; y {}
			if g(); y {}
			switch x++; y {}
			if err := g(); err != nil {} else if err = g(); y {}
			if v, ok := m[k]; ok {}
		}`)
	if want := []string{"a.go:3", "a.go:4", "a.go:5", "a.go:6"}; err != nil || !slices.Equal(found, want) {
		t.Errorf("found %v (%v), want %v", found, err, want)
	}
}

func TestHeadersHideNoStatement(t *testing.T) {
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains([]string{".git", "build", "dist", "testdata"}, entry.Name()) {
			return fs.SkipDir
		}
		if !strings.HasSuffix(path, ".go") {
			return nil
		}
		places, err := crowdedHeaders(path, nil)
		for _, place := range places {
			t.Errorf("%s: give the statement in this header a line of its own", place)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

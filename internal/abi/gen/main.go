// Command gen translates the constants and structures of package abi into a C header.
package main

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"regexp"
	"slices"
	"strings"
)

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: gen abi.h FILE.go...")
		os.Exit(2)
	}
	header, err := translate(os.Args[2:])
	if err == nil {
		err = os.WriteFile(os.Args[1], header, 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

const layout = `// Code generated from internal/abi; DO NOT EDIT.
#pragma once

%s
#ifndef __ASSEMBLER__
#include <stdint.h>
%s#endif
`

func translate(paths []string) ([]byte, error) {
	objects, err := declarations(paths)
	if err != nil {
		return nil, err
	}
	var constants, structs bytes.Buffer
	for _, object := range objects {
		if constant, ok := object.(*types.Const); ok {
			fmt.Fprintf(&constants, "#define %s %s\n", strings.ToUpper(snake(object.Name())), constant.Val())
		}
		if fields, ok := object.Type().Underlying().(*types.Struct); ok {
			writeStruct(&structs, "struct "+snake(object.Name()), fields)
		}
	}
	return fmt.Appendf(nil, layout, &constants, &structs), nil
}

// declarations returns what the files declare, in the order in which they do.
func declarations(paths []string) ([]types.Object, error) {
	positions := token.NewFileSet()
	var files []*ast.File
	for _, path := range paths {
		file, err := parser.ParseFile(positions, path, nil, 0)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	pkg, err := new(types.Config).Check("abi", positions, files, nil)
	if err != nil {
		return nil, err
	}
	var objects []types.Object
	for _, name := range pkg.Scope().Names() {
		objects = append(objects, pkg.Scope().Lookup(name))
	}
	slices.SortFunc(objects, func(a, b types.Object) int { return int(a.Pos() - b.Pos()) })
	return objects, nil
}

func writeStruct(w *bytes.Buffer, name string, fields *types.Struct) {
	fmt.Fprintf(w, "\n%s {\n", name)
	for field := range fields.Fields() {
		fmt.Fprintf(w, "  %s;\n", declare(field.Type(), snake(field.Name())))
	}
	size := types.SizesFor("gc", "amd64").Sizeof(fields)
	fmt.Fprintf(w, "};\n_Static_assert(sizeof(%s) == %d, \"C and Go disagree\");\n", name, size)
}

func declare(t types.Type, name string) string {
	switch t := t.(type) {
	case *types.Array:
		return declare(t.Elem(), fmt.Sprintf("%s[%d]", name, t.Len()))
	case *types.Named:
		return "struct " + snake(t.Obj().Name()) + " " + name
	}
	return t.String() + "_t " + name
}

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

func snake(name string) string { return strings.ToLower(wordStart.ReplaceAllString(name, "${1}_$2")) }

package tests

import (
	"slices"
	"strings"
	"testing"
)

const module = "github.com/sieverw/sieverw"

// layers lists the tree from the top down. A package imports only from its own layer and from those below.
var layers = [][]string{
	{"cmd", "tests"},
	{"internal/tool"},
	{"fuzzer", "rewriter"},
	{"corpus", "internal/campaign"},
	{"internal/run"},
	{"trampolines", "internal/binary"},
	{"internal/amd64"},
	{"cfg", "internal/abi", "internal/base"},
}

// apart lists what a tree may not depend on, even by way of others, although the layers would allow it.
var apart = map[string][]string{
	"fuzzer":   {"rewriter"},
	"rewriter": {"fuzzer", "corpus"},
	"corpus":   {"cfg"},
	"cfg":      {"internal"},
}

func isUnder(pkg, tree string) bool { return strings.HasPrefix(pkg+"/", tree+"/") }

func isUnderAny(pkg string, trees []string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return isUnder(pkg, tree) })
}

// layerOf counts from the top. It gives -1 for a package in no layer.
func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(trees []string) bool { return isUnderAny(pkg, trees) })
}

// listPackages gives, for each package, the module's own packages in one field of "go list".
func listPackages(t *testing.T, field string) map[string][]string {
	b := &bench{TB: t, dir: root}
	packages := map[string][]string{}
	for line := range strings.Lines(b.must("go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, "./...")) {
		var own []string
		for path := range strings.FieldsSeq(line) {
			if pkg, ok := strings.CutPrefix(path, module+"/"); ok {
				own = append(own, pkg)
			}
		}
		packages[own[0]] = own[1:]
	}
	return packages
}

func TestImportsPointOneWay(t *testing.T) {
	for pkg, dependencies := range listPackages(t, "Deps") {
		if layerOf(pkg) < 0 {
			t.Errorf("%s lies in no layer; move it into one of %v", pkg, layers)
		}
		for _, dependency := range dependencies {
			if layerOf(dependency) < layerOf(pkg) {
				t.Errorf("%s depends on %s, which lies above it", pkg, dependency)
			}
			for tree, forbidden := range apart {
				if isUnder(pkg, tree) && isUnderAny(dependency, forbidden) {
					t.Errorf("%s depends on %s, from which it must stay apart", pkg, dependency)
				}
			}
		}
	}
}

// A package whose one user is in a higher layer stays in its own layer, so that the tree shows which way imports point.
func TestPackageWithOneUserLiesUnderIt(t *testing.T) {
	users := map[string][]string{}
	for pkg, imports := range listPackages(t, "Imports") {
		for _, imported := range imports {
			users[imported] = append(users[imported], pkg)
		}
	}
	for pkg, by := range users {
		isShared := strings.HasPrefix(pkg, "internal/") && strings.Count(pkg, "/") == 2
		if isShared && len(by) == 1 && layerOf(by[0]) == layerOf(pkg) && !isUnder(by[0], pkg) {
			t.Errorf("only %s uses %s; move it under its user", by[0], pkg)
		}
	}
}

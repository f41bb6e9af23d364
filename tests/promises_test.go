package tests

import (
	"cmp"
	"encoding"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sieverw/sieverw/fuzzer"
	"github.com/sieverw/sieverw/internal/binary/diff"
	"github.com/sieverw/sieverw/internal/campaign/record"
	"github.com/sieverw/sieverw/internal/campaign/share"
	"github.com/sieverw/sieverw/internal/tool/cluster"
	"github.com/sieverw/sieverw/internal/tool/compare"
	"github.com/sieverw/sieverw/internal/tool/inspect"
	"github.com/sieverw/sieverw/internal/tool/replay"
	"github.com/sieverw/sieverw/rewriter"
)

// TestPromises holds the module to the lists in testdata/promises, which say what has been released.
// A line may be added to them, but none is ever changed or removed.
func TestPromises(t *testing.T) {
	for name, list := range map[string]func(*bench) []string{"flags": listFlags, "json": listJSON, "api": listAPI} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			promised, err := os.ReadFile("testdata/promises/" + name + ".txt")
			b.check(err)
			present := list(b)
			for line := range strings.SplitSeq(strings.TrimSpace(string(promised)), "\n") {
				if !slices.Contains(present, line) {
					t.Errorf("this was released, and is gone or has changed: %s", line)
				}
			}
		})
	}
}

var (
	commandLine = regexp.MustCompile(`(?m)^   ([a-z]+)  +\S`)
	flagLine    = regexp.MustCompile(`(?m)^   (--.*?)(?: \[ |  )`)
)

// listFlags gives each name of each flag, with the flag that it stands for and whether it takes a value.
func listFlags(b *bench) (lines []string) {
	commands := []string{""}
	for _, match := range commandLine.FindAllStringSubmatch(b.must(sieverw, "--help"), -1) {
		commands = append(commands, match[1])
	}
	for _, command := range commands {
		words := strings.Fields(command + " --help")
		for _, match := range flagLine.FindAllStringSubmatch(b.must(append([]string{sieverw}, words...)...), -1) {
			long, _, takesValue := strings.Cut(strings.Split(match[1], ", ")[0], " ")
			for form := range strings.SplitSeq(match[1], ", ") {
				line := fmt.Sprintf("%s %s: %s", cmp.Or(command, "sieverw"), strings.Fields(form)[0], long)
				if takesValue {
					line += " VALUE"
				}
				if strings.HasSuffix(match[0], "[ ") {
					line += ", many times"
				}
				lines = append(lines, line)
			}
		}
	}
	return lines
}

// listJSON gives the path and the kind of each field of each document that is printed or stored.
func listJSON(b *bench) (lines []string) {
	for name, document := range map[string]any{
		"rewrite": rewriter.Report{}, "inspect": inspect.Listing{}, "fuzz": fuzzer.Status{}, "diff": diff.Result{},
		"triage": replay.Triage{}, "replay": replay.Result{}, "status": cluster.View{}, "compare": compare.Summary{},
		"trial": compare.Result{}, "campaign": record.Campaign{}, "knowledge": record.Knowledge{},
		"bundle": share.Bundle{}, "worker": share.Report{},
	} {
		lines = append(lines, jsonFields(name, reflect.TypeOf(document))...)
	}
	// The type of this one is private to the command.
	var minimized map[string]any
	b.sh("cp $ROOT/examples/demo/{records,seeds/sample} .; sieverw rewrite records")
	b.decode(b.must(sieverw, "minimize", "sample", "-t", "import:fopen", "--json", "--", "./records.sieve", "@@"), &minimized)
	for name, value := range minimized {
		lines = append(lines, jsonFields("minimize."+name, reflect.TypeOf(value))...)
	}
	return lines
}

func jsonFields(path string, t reflect.Type) (lines []string) {
	switch kind := t.Kind(); {
	case kind == reflect.String, t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return []string{path + " string"}
	case kind == reflect.Bool:
		return []string{path + " boolean"}
	case t.ConvertibleTo(reflect.TypeFor[float64]()):
		return []string{path + " number"}
	case kind == reflect.Pointer:
		return jsonFields(path, t.Elem())
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return []string{path + " bytes"}
	case kind == reflect.Slice, kind == reflect.Array:
		return jsonFields(path+"[]", t.Elem())
	case kind == reflect.Map:
		return jsonFields(path+"{}", t.Elem())
	case kind != reflect.Struct:
		return []string{path + " any"}
	}
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous && name == "" {
			lines = append(lines, jsonFields(path, field.Type)...)
			continue
		}
		if !field.IsExported() || name == "-" {
			continue
		}
		inner := path + "." + cmp.Or(name, field.Name)
		lines = append(lines, jsonFields(inner, field.Type)...)
		if !strings.Contains(options, "omit") {
			lines = append(lines, inner+" is always there")
		}
	}
	return lines
}

// api describes the public packages. It calls a type by its public name, wherever that is defined.
type api struct {
	names map[types.Type]string
	lines []string
}

// listAPI gives each exported name, field and method with its type, and each constant's value.
func listAPI(b *bench) []string {
	archives := map[string]string{}
	public := []string{"cfg", "corpus", "fuzzer", "rewriter", "trampolines"}
	listing := b.sh(`cd $ROOT; go list -export -deps -f '{{.ImportPath}} {{.Export}}' ./%s`, strings.Join(public, " ./"))
	for line := range strings.Lines(listing) {
		path, archive, _ := strings.Cut(strings.TrimSpace(line), " ")
		archives[path] = archive
	}
	open := func(path string) (io.ReadCloser, error) { return os.Open(archives[path]) }
	loader, a := importer.ForCompiler(token.NewFileSet(), "gc", open), &api{names: map[types.Type]string{}}
	objects := map[string]types.Object{}
	for _, name := range public {
		pkg, err := loader.Import(module + "/" + name)
		b.check(err)
		for _, member := range slices.DeleteFunc(pkg.Scope().Names(), func(s string) bool { return !token.IsExported(s) }) {
			object := pkg.Scope().Lookup(member)
			objects[name+"."+member] = object
			_, isType := object.(*types.TypeName)
			if named, ok := types.Unalias(object.Type()).(*types.Named); ok && isType && a.names[named] == "" {
				a.names[named] = name + "." + member
			}
		}
	}
	for name, object := range objects {
		a.describe(name, object)
	}
	return a.lines
}

func (a *api) add(format string, args ...any) {
	a.lines = append(a.lines, fmt.Sprintf(format, args...))
}

func (a *api) describe(name string, object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		a.add("const %s %s = %s", name, a.spell(object.Type()), object.Val().ExactString())
	case *types.Var:
		a.add("var %s %s", name, a.spell(object.Type()))
	case *types.Func:
		a.add("func %s %s", name, a.spell(object.Type()))
	case *types.TypeName:
		a.describeType(name, object.Type())
	}
}

func (a *api) describeType(name string, t types.Type) {
	for receiver, set := range map[string]types.Type{name: t, "*" + name: types.NewPointer(t)} {
		for method := range types.NewMethodSet(set).Methods() {
			if method.Obj().Exported() {
				a.add("method %s.%s %s", receiver, method.Obj().Name(), a.spell(method.Type()))
			}
		}
	}
	structure, ok := t.Underlying().(*types.Struct)
	if !ok {
		a.add("type %s %s", name, a.spell(t.Underlying()))
		return
	}
	a.add("type %s struct", name)
	for field := range structure.Fields() {
		if field.Exported() {
			a.add("field %s.%s %s", name, field.Name(), a.spell(field.Type()))
		}
	}
}

var privatePath = regexp.MustCompile(module + `/(\w+/)*`)

// spell writes a type without the names of parameters. A private package counts by its name, as it may move.
func (a *api) spell(t types.Type) string {
	t = types.Unalias(t)
	if name := a.names[t]; name != "" {
		return name
	}
	switch t := t.(type) {
	case *types.Pointer:
		return "*" + a.spell(t.Elem())
	case *types.Slice:
		return "[]" + a.spell(t.Elem())
	case *types.Tuple:
		var parts []string
		for v := range t.Variables() {
			parts = append(parts, a.spell(v.Type()))
		}
		return "(" + strings.Join(parts, ", ") + ")"
	case *types.Signature:
		spelled := "func" + a.spell(t.Params()) + " " + a.spell(t.Results())
		if t.Variadic() {
			spelled += " variadic"
		}
		return spelled
	}
	return privatePath.ReplaceAllString(t.String(), "")
}

package trampolines

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// layers lists the runtime's folders from the bottom up, each with those that it may use.
var layers = map[string][]string{
	"base":     {},
	"run":      {"base"},
	"probes":   {"base", "run"},
	"kernel":   {"base", "run"},
	"snapshot": {"base", "run", "probes", "kernel"},
	"server":   {"base", "run", "probes", "kernel", "snapshot"},
}

func command(t *testing.T, words ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), words[0], words[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(words, " "), err, out)
	}
	return string(out)
}

// compileRuntime compiles each source for the host, and returns the object of each.
func compileRuntime(t *testing.T) map[string]string {
	if _, err := exec.LookPath("gcc"); err != nil && os.Getenv("CI") == "" {
		t.Skip("gcc is not installed")
	}
	sources, _ := filepath.Glob("rt/*/*.[cS]")
	folder, objects := t.TempDir(), map[string]string{}
	for _, source := range sources {
		objects[source] = filepath.Join(folder, strings.ReplaceAll(source, "/", "_")+".o")
		command(t, "gcc", "-c", "-pipe", "-fno-strict-aliasing", "-fno-stack-protector", "-o", objects[source], source)
	}
	return objects
}

func TestRuntime(t *testing.T) {
	objects := compileRuntime(t)
	t.Run("calls point one way", func(t *testing.T) { checkLayers(t, usesOf(t, objects)) })

	// A test is linked with only the parts that it needs.
	library := filepath.Join(t.TempDir(), "runtime.a")
	command(t, append([]string{"ar", "rcs", library}, slices.Sorted(maps.Values(objects))...)...)
	units, _ := filepath.Glob("testdata/unit/*.c")
	if len(units) == 0 {
		t.Fatal("no unit tests")
	}
	for _, unit := range units {
		t.Run(filepath.Base(unit), func(t *testing.T) {
			program := filepath.Join(t.TempDir(), "unit")
			command(t, "gcc", "-g", "-Wall", "-Werror", "-Wl,-z,now", "-o", program, unit, library)
			for _, name := range strings.Fields(command(t, program)) {
				t.Run(name, func(t *testing.T) { command(t, program, name, t.TempDir()) })
			}
		})
	}
}

// usesOf gives, for each source, those whose functions or variables it names.
func usesOf(t *testing.T, objects map[string]string) map[string][]string {
	symbols := func(flag, object string) []string {
		return strings.Fields(command(t, "nm", "--extern-only", "--just-symbols", flag, object))
	}
	owners := map[string]string{}
	for source, object := range objects {
		for _, symbol := range symbols("--defined-only", object) {
			owners[symbol] = source
		}
	}
	uses := map[string][]string{}
	for source, object := range objects {
		for _, symbol := range symbols("--undefined-only", object) {
			if owner, ok := owners[symbol]; ok {
				uses[source] = append(uses[source], owner)
			}
		}
	}
	return uses
}

func checkLayers(t *testing.T, uses map[string][]string) {
	if len(uses) == 0 {
		t.Fatal("no file uses another")
	}
	layerOf := func(source string) string { return filepath.Base(filepath.Dir(source)) }
	for source, used := range uses {
		for _, other := range used {
			if layerOf(other) != layerOf(source) && !slices.Contains(layers[layerOf(source)], layerOf(other)) {
				t.Errorf("%s uses %s, which is not in a layer below it", source, other)
			}
		}
	}
	done := map[string]bool{}
	var visit func(path []string, source string)
	visit = func(path []string, source string) {
		if start := slices.Index(path, source); start >= 0 {
			t.Fatalf("these use each other in a circle: %v", path[start:])
		}
		if done[source] {
			return
		}
		for _, other := range uses[source] {
			visit(append(path, source), other)
		}
		done[source] = true
	}
	for source := range uses {
		visit(nil, source)
	}
}

func TestManualNamesEachSimplifiedCall(t *testing.T) {
	table, manual := joined("rt/kernel/rows/*.h"), joined("../docs/runtime*.md")
	rows := regexp.MustCompile(`\[SYS_(\w+)\] = \{\w+, SIMPLIFIED`).FindAllStringSubmatch(table, -1)
	if len(rows) == 0 {
		t.Fatal("the table was not understood")
	}
	for _, row := range rows {
		if !strings.Contains(manual, "`"+row[1]+"`") {
			t.Errorf("the manual of the runtime does not say how %s differs", row[1])
		}
	}
}

// joined returns the text of all files that match a pattern.
func joined(pattern string) string {
	var all strings.Builder
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		all.Write(text)
	}
	return all.String()
}

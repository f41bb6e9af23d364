package callee

import (
	"slices"
	"testing"
)

func TestRolesFollowTheFormOfAnImport(t *testing.T) {
	for name, want := range map[string][]Role{
		"strcpy": {Destination, Source}, "__strcpy_chk": {Destination, Source}, "__isoc99_sscanf": {Source, Format},
		"__sprintf_chk": {Destination, Ignored, Ignored, Format, Printed}, "fopen64": {Path, Source}, "inflate": nil,
	} {
		if got := RolesOf(name); !slices.Equal(got, want) {
			t.Errorf("%s has %v, want %v", name, got, want)
		}
	}
	if !IsDangerous("__memcpy_chk") || IsDangerous("malloc") || !RunsCommand("popen") || RunsCommand("strcat") {
		t.Error("the preset is wrong")
	}
	if !IsUnbounded("__strcat_chk") || !IsUnbounded("sprintf") || IsUnbounded("snprintf") || IsUnbounded("printf") {
		t.Error("the unbounded ones are wrong")
	}
}

func TestEverySignatureFitsTheRegisters(t *testing.T) {
	for _, table := range []map[string]string{dangerous, others} {
		for name := range table {
			for _, form := range []string{name, "__" + name + "_chk"} {
				if roles := RolesOf(form); len(roles) > MaxArguments || slices.Contains(roles, Bytes) && !slices.Contains(roles, Size) {
					t.Errorf("%s has %v", form, roles)
				}
			}
		}
	}
}

func TestPrintedBy(t *testing.T) {
	for format, want := range map[string][]Role{
		"%s: %5.2f %lu%%": {Source, Number}, "%.*s %m": {Size, Source}, "%2$s %1$d": nil, "100%": nil,
	} {
		if got := PrintedBy(format); !slices.Equal(got, want) {
			t.Errorf("%q takes %v, want %v", format, got, want)
		}
	}
}

func FuzzPrintedBy(f *testing.F) {
	f.Add("%-*.*s %llx %")
	f.Fuzz(func(t *testing.T, format string) {
		if roles := PrintedBy(format); len(roles) > len(format) {
			t.Errorf("%q takes %v", format, roles)
		}
	})
}

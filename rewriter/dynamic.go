package rewriter

import (
	"debug/elf"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/trampolines"
)

func isExportedFunction(s image.Symbol) bool { return s.Defined && s.Type == elf.STT_FUNC }

// planDynamic prepares a dynamic section by which the copy finds its libraries, and the runtime finds the copy.
func (j *job) planDynamic() {
	im := j.Image
	isProgram := j.file == j.set.program
	if im.Prog(elf.PT_DYNAMIC) == nil || isProgram && im.Interp == "" {
		return
	}
	table := slices.Clone(im.Strings)
	entry := func(tag elf.DynTag, text string) elf.Dyn64 {
		table = append(append(table, text...), 0)
		return elf.Dyn64{Tag: int64(tag), Val: uint64(len(table) - len(text) - 1)}
	}
	if isProgram && j.options.HeapChecks {
		j.dynamic = append(j.dynamic, entry(elf.DT_NEEDED, trampolines.HeapLibraryName))
	}
	j.dynamic = append(j.dynamic, im.Tags...)
	if isProgram {
		for _, name := range j.set.indirectlyNeeded() {
			j.dynamic = append(j.dynamic, entry(elf.DT_NEEDED, name))
		}
	}
	if path := strings.Join(j.newRunPath(), ":"); path != im.RunPath {
		// DT_RPATH, unlike DT_RUNPATH, also holds for what libraries load, and comes before LD_LIBRARY_PATH.
		j.dynamic = slices.DeleteFunc(j.dynamic, func(d elf.Dyn64) bool { return d.Tag == int64(elf.DT_RUNPATH) || d.Tag == int64(elf.DT_RPATH) })
		j.dynamic = append(j.dynamic, entry(elf.DT_RPATH, path))
	}
	if len(table) > len(im.Strings) {
		j.setTag(elf.DT_STRTAB, j.constants.add(table))
		j.setTag(elf.DT_STRSZ, uint64(len(table)))
	}
	if isProgram {
		j.setTag(elf.DT_DEBUG, 0)
		j.planEarlyStart()
	} else {
		j.setTag(abi.HeaderTag, 0) // its value is known once the layout is
	}
	if isProgram && j.set.interp != "" {
		j.interp.Start = j.constants.add(append([]byte(j.set.interp), 0))
		j.interp.End = j.constants.end()
	}
	p := im.Prog(elf.PT_DYNAMIC)
	j.dynamicMoved = 16*uint64(len(j.dynamic)+1) > p.Filesz || elf.ProgFlag(p.Flags)&elf.PF_W == 0
}

func (j *job) setTag(tag elf.DynTag, value uint64) {
	if i := slices.IndexFunc(j.dynamic, func(d elf.Dyn64) bool { return d.Tag == int64(tag) }); i >= 0 {
		j.dynamic[i].Val = value
	} else {
		j.dynamic = append(j.dynamic, elf.Dyn64{Tag: int64(tag), Val: value})
	}
}

// newRunPath puts the folder of copies first, and keeps $ORIGIN meaning the original's folder.
func (j *job) newRunPath() []string {
	var folders []string
	switch {
	case j.file != j.set.program && j.Image.RunPath != "":
		folders = append(folders, "$ORIGIN")
	case j.file == j.set.program && (len(j.set.libraries) > 0 || j.options.HeapChecks || j.set.sysroot != ""):
		folders = append(folders, "$ORIGIN/"+filepath.Base(j.options.Output)+librariesSuffix)
	}
	folders = append(folders, j.set.runPath(j.file)...)
	if j.file == j.set.program && strings.Contains(j.Image.RunPath, "ORIGIN") {
		folders = append(folders, j.Image.RunPath) // for a copy that is moved along with the original's libraries
	}
	if j.file == j.set.program && j.set.sysroot != "" {
		folders = append(folders, j.set.systemFolders()...)
	}
	return folders
}

// indirectlyNeeded lists libraries for the program to name itself, because one that
// has a run path of its own would not look in ours. They keep the order in which they load.
func (s *fileSet) indirectlyNeeded() []string {
	var names []string
	count := 0
	for _, f := range s.closure {
		if !slices.Contains(s.program.image.Needed, f.loadName) {
			names = append(names, f.loadName)
			if s.sysroot != "" || slices.Contains(s.libraries, f) {
				count = len(names)
			}
		}
	}
	return names[:count]
}

func (j *job) tag(tag elf.DynTag) uint64 {
	value, _ := (&image.Dynamic{Tags: j.dynamic}).Tag(tag)
	return value
}

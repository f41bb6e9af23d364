package rewriter

import (
	"debug/elf"
	"slices"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/binary/image"
	"github.com/sieverw/sieverw/trampolines"
)

// planDynamic prepares a dynamic section by which the copy finds its libraries, and the runtime finds the copy.
func (j *job) planDynamic() {
	im := j.Image
	isProgram := j.file == j.set.program
	p := im.Prog(elf.PT_DYNAMIC)
	if p == nil || isProgram && im.Interp == "" {
		return
	}
	names := stringTable(slices.Clone(im.Strings))
	j.planNeeded(&names)
	j.planRunPath(&names)
	if !isProgram && j.newSoname() != im.Soname {
		j.setTag(elf.DT_SONAME, names.add(j.newSoname()))
	}
	if len(names) > len(im.Strings) {
		j.setTag(elf.DT_STRTAB, j.constants.add(names))
		j.setTag(elf.DT_STRSZ, uint64(len(names)))
	}
	if isProgram {
		j.setTag(elf.DT_DEBUG, 0)
		j.planEarlyStart()
	} else {
		j.setTag(abi.HeaderTag, 0) // its value is known once the layout is
	}
	if isProgram && j.set.sysroot {
		j.interp.Start = j.constants.add(append([]byte(j.set.process.Interp), 0))
		j.interp.End = j.constants.end()
	}
	j.dynamicMoved = j.dynamicSize() > p.Filesz || elf.ProgFlag(p.Flags)&elf.PF_W == 0
}

// stringTable holds the original's strings where they were, and then ours.
type stringTable []byte

func (t *stringTable) add(text string) (offset uint64) {
	offset = uint64(len(*t))
	*t = append(append(*t, text...), 0)
	return offset
}

// planNeeded copies the original's entries, and changes those that name libraries.
func (j *job) planNeeded(names *stringTable) {
	need := func(libraries ...string) {
		for _, name := range libraries {
			j.dynamic = append(j.dynamic, elf.Dyn64{Tag: int64(elf.DT_NEEDED), Val: names.add(name)})
		}
	}
	isProgram := j.file == j.set.program
	if isProgram && j.options.HeapChecks {
		need(trampolines.HeapLibraryName)
	}
	needed := j.Image.Needed
	for _, entry := range j.Image.Tags {
		if elf.DynTag(entry.Tag) != elf.DT_NEEDED {
			j.dynamic = append(j.dynamic, entry)
			continue
		}
		if instead := j.neededFor(needed[0]); slices.Equal(instead, needed[:1]) {
			j.dynamic = append(j.dynamic, entry)
		} else {
			need(instead...)
		}
		needed = needed[1:]
	}
	if isProgram {
		need(j.indirectlyNeeded()...)
	}
}

func (j *job) planRunPath(names *stringTable) {
	path := j.newRunPath()
	if path == j.Image.RunPath {
		return
	}
	j.dynamic = slices.DeleteFunc(j.dynamic, func(d elf.Dyn64) bool {
		return elf.DynTag(d.Tag) == elf.DT_RUNPATH || elf.DynTag(d.Tag) == elf.DT_RPATH
	})
	tag := elf.DT_RPATH
	if j.set.keepsRunpath(j.file) {
		tag = elf.DT_RUNPATH
	}
	j.setTag(tag, names.add(path))
}

func (j *job) setTag(tag elf.DynTag, value uint64) {
	if i := slices.IndexFunc(j.dynamic, func(d elf.Dyn64) bool { return d.Tag == int64(tag) }); i >= 0 {
		j.dynamic[i].Val = value
	} else {
		j.dynamic = append(j.dynamic, elf.Dyn64{Tag: int64(tag), Val: value})
	}
}

func (j *job) tag(tag elf.DynTag) uint64 {
	value, _ := (&image.Dynamic{Tags: j.dynamic}).Tag(tag)
	return value
}

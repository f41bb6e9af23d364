package report

import (
	"bytes"
	"fmt"
	"path/filepath"

	"github.com/sieverw/sieverw/internal/base/atomicfile"
)

// CheckOutputs refuses paths at which the page, or the coverage unless its path is "", would replace anything but an
// earlier one of ours.
func CheckOutputs(page, drcov string) error {
	isPage := func(head []byte) bool {
		return bytes.HasPrefix(bytes.ToLower(head), []byte("<!doctype html>")) && bytes.Contains(head, []byte("<title>sieverw"))
	}
	isCoverage := func(head []byte) bool { return bytes.Contains(head, []byte("\nDRCOV FLAVOR: sieverw\n")) }
	if err := atomicfile.CheckReplaceable(page, "-o", isPage); err != nil || drcov == "" {
		return err
	}
	if filepath.Clean(page) == filepath.Clean(drcov) {
		return fmt.Errorf("the page and the coverage would both be %s; give --drcov another name", page)
	}
	return atomicfile.CheckReplaceable(drcov, "--drcov", isCoverage)
}

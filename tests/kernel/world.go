package kernel

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"unsafe"

	"github.com/sieverw/sieverw/internal/abi"
	binaries "github.com/sieverw/sieverw/internal/binary/program"
	"github.com/sieverw/sieverw/internal/run/executor"
	"github.com/sieverw/sieverw/internal/run/sandbox"
	"github.com/sieverw/sieverw/rewriter"
)

const (
	memoryLimit = 2 << 30
	// dataSize is that of the world's file "data", which ends inside a page.
	dataSize = 3*page + 1000
)

// interpreter is one build of testdata.
type interpreter struct {
	original  string
	rewritten *binaries.Program
}

func buildInterpreter(path string, flags ...string) (*interpreter, error) {
	sources, err := filepath.Glob("testdata/*.c")
	if err != nil {
		return nil, err
	}
	flags = append(flags, "-O2", "-Wall", "-Wextra", "-Werror", "-Wno-unused-result", "-o", path,
		fmt.Sprint("-DCHANNEL_SIZE=", channelSize),
		fmt.Sprint("-DCHANNEL_OFFSET=", channelOffset),
		fmt.Sprint("-DSHARED_ADDR=", uint64(abi.SharedAddr)),
		fmt.Sprint("-DINPUTS_FIELD=", unsafe.Offsetof(abi.Control{}.Setup)+unsafe.Offsetof(abi.Setup{}.Inputs)))
	if out, err := exec.Command("gcc", append(flags, sources...)...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("cannot build the interpreter: %w\n%s", err, out)
	}
	options := rewriter.Options{Program: path, Output: path + ".sieve"}
	if _, err := rewriter.Rewrite(context.Background(), options); err != nil {
		return nil, err
	}
	rewritten, err := binaries.Open(options.Output)
	return &interpreter{path, rewritten}, err
}

// world is where sessions run, one at a time. The kernel's runs and the snapshot's take turns in the same folders.
type world struct {
	dynamic, static *interpreter
	files, scratch  string
}

func newWorld(folder string) (*world, error) {
	w := &world{files: filepath.Join(folder, "world"), scratch: filepath.Join(folder, "scratch")}
	var dynamicErr, staticErr error
	w.dynamic, dynamicErr = buildInterpreter(filepath.Join(folder, "dynamic"), "-fpie", "-pie")
	w.static, staticErr = buildInterpreter(filepath.Join(folder, "static"), "-static")
	return w, errors.Join(dynamicErr, staticErr,
		os.MkdirAll(filepath.Join(w.files, "folder"), 0o755),
		os.WriteFile(filepath.Join(w.files, "data"), pattern(dataSize, 'D'), 0o644),
		os.WriteFile(filepath.Join(w.files, "empty"), nil, 0o644),
		os.WriteFile(filepath.Join(w.files, "folder", "input"), []byte("only a namesake of the input"), 0o644),
		os.Symlink("data", filepath.Join(w.files, "link")))
}

// pattern returns bytes that differ from page to page and from salt to salt, and are never zero.
func pattern(size int, salt byte) []byte {
	const period = 251
	bytes := make([]byte, size)
	for i := range bytes {
		bytes[i] = byte(1 + (i+int(salt))%period)
	}
	return bytes
}

func (w *world) interpreter(s *session) *interpreter {
	if s.static {
		return w.static
	}
	return w.dynamic
}

// workspace makes an empty scratch folder for a session, and says what the names in its paths stand for.
func (w *world) workspace(s *session) (*executor.Workspace, *strings.Replacer, error) {
	how := executor.Invocation{Name: "interpreter", Args: []string{"snapshot"}, Policy: sandbox.Policy{Memory: memoryLimit}}
	if !s.stdin {
		how.Args = append(how.Args, executor.InputMark)
	}
	workspace, err := executor.NewWorkspace(how, w.scratch)
	if err != nil {
		return nil, nil, err
	}
	workspace.Host(w.interpreter(s).rewritten) // so that both sides have the same in /tmp
	// Whether this link is there already does not matter, as every session's input has the same path.
	_ = os.Symlink(workspace.Input, filepath.Join(w.files, "alias"))
	return workspace, strings.NewReplacer("$INPUT", workspace.Input, "$WORLD", w.files), nil
}

package replay

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/sieverw/sieverw/corpus"
	"github.com/sieverw/sieverw/internal/run/executor"
)

// SavedOutput lists what a run printed and wrote.
type SavedOutput struct {
	Folder string      `json:"folder"`
	Files  []SavedFile `json:"files"`
	Cut    bool        `json:"cut,omitempty"` // there was more than is kept
}

// SavedFile is one of those. Only files and folders are really made.
type SavedFile struct {
	Path   string `json:"path"` // from the folder
	Kind   string `json:"kind"` // file, folder, link, fifo or socket
	Size   int    `json:"size"`
	Target string `json:"target,omitempty"` // of a link
}

var kinds = map[fs.FileMode]string{
	0: "file", fs.ModeDir: "folder", fs.ModeSymlink: "link", fs.ModeNamedPipe: "fifo", fs.ModeSocket: "socket",
}

// CheckOutputFolder says why output cannot be saved in a folder.
func CheckOutputFolder(folder string) error {
	entries, err := os.ReadDir(folder)
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty; give --output a new folder", folder)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot save output in %s: %s; give --output a new folder", folder, corpus.Cause(err))
	}
	return nil
}

// SaveOutput runs an input in the rewritten program, and saves what that prints and writes in a folder.
func (s *Session) SaveOutput(input []byte, folder string) (*SavedOutput, error) {
	config := s.Executor.Config
	config.KeepsOutput = true
	e, err := executor.New(config)
	if err != nil {
		return nil, err
	}
	defer e.Close()
	if err := e.Start(s.reader().Sample()); err != nil {
		return nil, err
	}
	run, err := e.RunOne(input, executor.Options{Timeout: s.Timeout})
	if err != nil {
		return nil, err
	}
	saved, err := save(e.Output(run), folder)
	if err != nil {
		return nil, fmt.Errorf("cannot save output in %s: %s; check that it can be written, and has room", folder, corpus.Cause(err))
	}
	return saved, nil
}

func save(output executor.Output, folder string) (*SavedOutput, error) {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	files := []executor.File{{Path: "stdout", Data: output.Stdout}, {Path: "stderr", Data: output.Stderr}}
	if len(output.Replies) > 0 {
		files = append(files, executor.File{Path: "replies", Data: output.Replies})
	}
	for _, file := range output.Files {
		file.Path = placeOf(file.Path)
		files = append(files, file)
	}
	saved := &SavedOutput{Folder: folder, Cut: output.Cut}
	for _, file := range files {
		if err := write(root, file); err != nil {
			return nil, err
		}
		saved.Files = append(saved.Files, describe(file))
	}
	return saved, nil
}

// placeOf returns where a file of the program's is saved.
func placeOf(name string) string {
	if strings.HasPrefix(name, "/") {
		return name[1:]
	}
	return "files/" + name
}

// write makes no link, as the input may have chosen its target.
func write(root *os.Root, file executor.File) error {
	switch {
	case file.Mode.IsDir():
		return root.MkdirAll(file.Path, 0o777)
	case !file.Mode.IsRegular():
		return nil
	}
	if err := root.MkdirAll(path.Dir(file.Path), 0o777); err != nil {
		return err
	}
	return root.WriteFile(file.Path, file.Data, 0o666)
}

func describe(file executor.File) SavedFile {
	described := SavedFile{Path: file.Path, Kind: kinds[file.Mode.Type()], Size: len(file.Data)}
	if file.Mode.Type() == fs.ModeSymlink {
		described.Target = string(file.Data)
	}
	return described
}

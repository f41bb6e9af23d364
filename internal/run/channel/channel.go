// Package channel says how an input gets into a program: by a socket, by arguments, variables and files, or by calls.
// It also turns the user's seeds into such inputs.
package channel

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/abi"
)

// Channel is the ways in, beside the one input file. With none, that file or standard input is all. Campaign folders store it.
type Channel struct {
	Socket    Socket   `json:"socket,omitzero"`
	Args      []int    `json:"input_args,omitempty"` // counted from 1
	Variables []string `json:"input_env,omitempty"`
	Files     []string `json:"input_files,omitempty"`
	Stdin     bool     `json:"input_stdin,omitempty"` // it is a part, although there are others
	Calls     []Call   `json:"calls,omitempty"`
}

// Flags is a channel as the user writes it.
type Flags struct {
	Socket           string
	Args             []int
	Variables, Files []string
	Calls            []string
}

// Parse reads the flags. The calls have yet to be bound to a program.
func (f Flags) Parse() (c Channel, err error) {
	c = Channel{Args: f.Args, Variables: f.Variables}
	for _, path := range f.Files {
		if path == "-" || path == "/dev/stdin" {
			c.Stdin = true
		} else {
			c.Files = append(c.Files, filepath.Clean(path))
		}
	}
	if f.Socket != "" {
		c.Socket, err = ParseSocket(f.Socket)
	}
	if err == nil {
		c.Calls, err = ParseCalls(f.Calls)
	}
	return c, err
}

// IsZero reports whether there is only the input file.
func (c Channel) IsZero() bool {
	return !c.HasSocket() && c.Extras() == 0 && !c.Stdin && len(c.Calls) == 0
}

// HasSocket reports whether the input is a session on a socket.
func (c Channel) HasSocket() bool { return c.Socket.Kind != abi.SocketNone }

// Words counts the arguments and the variables.
func (c Channel) Words() int { return len(c.Args) + len(c.Variables) }

// Extras counts the parts that come before the input file.
func (c Channel) Extras() int { return c.Words() + len(c.Files) }

// Validate says what is wrong with a channel, for a program that has so many arguments.
func (c Channel) Validate(args int) error {
	switch {
	case c.HasSocket() && (c.Extras() > 0 || c.Stdin || len(c.Calls) > 0):
		return errors.New("with --socket the whole input is messages; leave out --call, --input-arg, --input-env and --input-file")
	case c.Stdin && len(c.Calls) > 0:
		return errors.New("with --call the input goes to the calls; leave out --input-file -")
	case c.Extras() >= abi.MaxInputParts:
		return fmt.Errorf("%d arguments, variables and files are more than the limit of %d; name fewer", c.Extras(), abi.MaxInputParts-1)
	case hasTwins(c.Args) || hasTwins(c.Variables) || hasTwins(c.Files):
		return errors.New("--input-arg, --input-env or --input-file names one part twice; give each once")
	case slices.Contains(c.Files, "."):
		return errors.New("--input-file takes the path of a file")
	}
	for _, index := range c.Args {
		if index < 1 || index > args {
			return fmt.Errorf("--input-arg %d is not one of the program's %d arguments; count from 1, and give a sample text there", index, args)
		}
	}
	for _, name := range c.Variables {
		if name == "" || len(name) > abi.MaxVariable || strings.ContainsAny(name, "=\x00") {
			return fmt.Errorf("--input-env takes a variable's name, not %.300q; give its seed with --env NAME=VALUE", name)
		}
	}
	return nil
}

func hasTwins[T comparable](list []T) bool {
	for i, item := range list {
		if slices.Contains(list[:i], item) {
			return true
		}
	}
	return false
}

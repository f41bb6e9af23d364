package channel

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sieverw/sieverw/internal/abi"
)

// Socket is where a program listens, or what it connects to.
type Socket struct {
	Kind uint32 // an abi.Socket
	Port uint16
	Path string // of a Unix socket; an abstract name starts with an at sign
}

// ParseSocket reads tcp:PORT, udp:PORT or unix:PATH.
func ParseSocket(spec string) (Socket, error) {
	kind, place, _ := strings.Cut(strings.TrimSpace(spec), ":")
	port, err := strconv.ParseUint(place, 10, 16)
	isPort := err == nil && port != 0
	kind = strings.ToLower(kind)
	switch {
	case kind == "tcp" && isPort:
		return Socket{Kind: abi.SocketTCP, Port: uint16(port)}, nil
	case kind == "udp" && isPort:
		return Socket{Kind: abi.SocketUDP, Port: uint16(port)}, nil
	case kind == "unix" && len(place) > abi.MaxSocketPath:
		return Socket{}, fmt.Errorf("the path of a socket has at most %d bytes; give the program a shorter one", abi.MaxSocketPath)
	case kind == "unix" && place != "" && !strings.Contains(place, "\x00"):
		return Socket{Kind: abi.SocketUnix, Path: place}, nil
	}
	return Socket{}, fmt.Errorf("--socket takes tcp:PORT, udp:PORT or unix:PATH, with a port from 1 to 65535, not %.300q", spec)
}

func (s Socket) String() string {
	switch s.Kind {
	case abi.SocketTCP:
		return fmt.Sprint("tcp:", s.Port)
	case abi.SocketUDP:
		return fmt.Sprint("udp:", s.Port)
	}
	return "unix:" + s.Path
}

// MarshalText makes JSON hold a socket as the user writes it.
func (s Socket) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (s *Socket) UnmarshalText(text []byte) (err error) {
	*s, err = ParseSocket(string(text))
	return err
}

// HasPath reports whether a program that names a path means this socket. The program runs in another folder than the user,
// so of a relative path only the last name counts. The runtime has the same rule, in kernel/address.c.
func (s Socket) HasPath(path string) bool {
	if filepath.IsAbs(path) && filepath.IsAbs(s.Path) {
		return path == s.Path
	}
	return s.Kind == abi.SocketUnix && filepath.Base(path) == filepath.Base(s.Path)
}

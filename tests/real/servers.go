package real

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sieverw/sieverw/internal/base/sequence"
	"github.com/sieverw/sieverw/rewriter"
)

// Server is an installed program that takes its input on a socket of the loopback.
type Server struct {
	Name, Library string
	Kind          string // tcp or udp
	IsClient      bool
	// In these, PORT stands for the port, and FOLDER for the one that has the file "settings".
	Args, Settings string
	Seed           []string // messages
	// Target is in a handler that the seed does not get to, and Answer is a part of what that says.
	Target, Answer string
}

// Servers lists them. The last is a client.
var Servers = []Server{
	{
		Name: "lighttpd", Kind: "tcp", Args: "-D -f FOLDER/settings",
		Settings: "server.document-root = \"FOLDER/www\"\nserver.bind = \"127.0.0.1\"\nserver.port = PORT\n",
		Seed:     []string{"GET /index.html HTTP/1.1\r\nHost: a\r\n\r\n"},
		Target:   "string:OPTIONS, GET, HEAD, POST", Answer: "Allow: OPTIONS, GET, HEAD, POST",
	},
	{
		Name: "dnsmasq", Kind: "udp", Args: "-k -C FOLDER/settings",
		Settings: "port=PORT\nlisten-address=127.0.0.1\nbind-interfaces\nno-resolv\nno-hosts\npid-file=\nlog-facility=-\n" +
			"host-record=a.test,127.0.0.2\ntxt-record=a.test,some-text\n",
		Seed:   []string{"\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x01a\x04test\x00\x00\x01\x00\x01"},
		Target: "string:<TXT>", Answer: "some-text",
	},
	{
		Name: "mosquitto", Kind: "tcp", Args: "-c FOLDER/settings",
		Settings: "listener PORT 127.0.0.1\nallow_anonymous true\n",
		Seed:     []string{"\x10\x0d\x00\x04MQTT\x04\x02\x00\x3c\x00\x01a", "\x30\x06\x00\x01toff"},
		Target:   "string:Sending SUBACK to %s", Answer: "\x90",
	},
	{
		Name: "redis-server", Kind: "tcp", Args: "FOLDER/settings",
		Settings: "port PORT\nbind 127.0.0.1\nsave \"\"\n",
		Seed:     []string{"SET a 1\r\n", "GET a\r\n"},
		Target:   "string:DB index is out of range", Answer: "DB index is out of range",
	},
	{
		Name: "curl", Library: "libcurl", Kind: "tcp", IsClient: true, Args: "-q -s --noproxy * http://127.0.0.1:PORT/",
		Seed:   []string{"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"},
		Target: "string:%s in chunked-encoding", Answer: "GET / HTTP/1.1",
	},
}

// Setup is a server that is ready to be fuzzed.
type Setup struct {
	Original, Rewritten, Seeds, Socket string
	Args                               []string
}

// Path returns where a server is installed, or "".
func (s Server) Path() string {
	for _, name := range []string{s.Name, "/usr/sbin/" + s.Name} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// Prepare writes the server's copy, its settings and its seed into a folder.
func (s Server) Prepare(folder string, port int) (*Setup, error) {
	fill := strings.NewReplacer("PORT", fmt.Sprint(port), "FOLDER", folder).Replace
	setup := &Setup{
		Original: s.Path(), Rewritten: filepath.Join(folder, s.Name+".sieve"), Seeds: filepath.Join(folder, "seeds"),
		Socket: fmt.Sprint(s.Kind, ":", port),
	}
	for arg := range strings.FieldsSeq(s.Args) {
		setup.Args = append(setup.Args, fill(arg))
	}
	var messages [][]byte
	for _, message := range s.Seed {
		messages = append(messages, []byte(message))
	}
	files := map[string][]byte{"settings": []byte(fill(s.Settings)), "www/index.html": []byte("hello\n"), "seeds/a": sequence.Join(messages...)}
	for name, data := range files {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o755); err != nil {
			return nil, err
		}
		if err := os.WriteFile(filepath.Join(folder, name), data, 0o644); err != nil {
			return nil, err
		}
	}
	_, err := rewriter.Rewrite(context.Background(), rewriter.Options{
		Program: setup.Original, Output: setup.Rewritten, Libraries: strings.Fields(s.Library),
	})
	return setup, err
}

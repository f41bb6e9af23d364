package record

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sieverw/sieverw/internal/base/limited"
)

// Fingerprint tells later which variables have changed, without holding their values, which may be secrets.
// Its tags are made with a key that stays in the user's home, so that no guess can be tested against the folder.
type Fingerprint struct {
	Key  string            `json:"key,omitempty"` // the tag of nothing, which tells keys apart
	Tags map[string]string `json:"variables"`     // by name; empty where there was no key
}

// sessionVariables differ from one shell or job to the next, and say nothing of a program. A final _ stands for any rest.
var sessionVariables = []string{
	"PWD", "OLDPWD", "SHLVL", "TMPDIR", "COLUMNS", "LINES", "WINDOWID", "STY", "TMUX", "GPG_TTY", "INVOCATION_ID",
	"TMUX_", "SSH_", "SUDO_", "XDG_SESSION_", "DBUS_SESSION_", "SLURM_", "SLURMD_",
}

func isOfSession(name string) bool {
	return name == "_" || slices.ContainsFunc(sessionVariables, func(known string) bool {
		return name == known || strings.HasSuffix(known, "_") && strings.HasPrefix(name, known)
	})
}

func fingerprintOf(env []string) *Fingerprint {
	makeKey()
	return fingerprint(env, readKey())
}

func fingerprint(env []string, key []byte) *Fingerprint {
	const tagSize = 8 // bytes; it has only to tell a change
	tag := func(text string) string {
		if key == nil {
			return ""
		}
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		return hex.EncodeToString(mac.Sum(nil)[:tagSize])
	}
	f := &Fingerprint{Key: tag(""), Tags: map[string]string{}}
	for _, entry := range env {
		if name, _, _ := strings.Cut(entry, "="); !isOfSession(name) {
			f.Tags[name] = tag(entry)
		}
	}
	return f
}

// ChangedVariables names the inherited variables that are not as they were in the campaign.
// Without the campaign's key, it can name only those that have come or gone.
func (c *Campaign) ChangedVariables() []string {
	changed := []string{}
	if c.Inherited == nil {
		return changed
	}
	then, now := c.Inherited, fingerprint(c.Invocation.Inherited(), readKey())
	for name, old := range then.Tags {
		if tag, ok := now.Tags[name]; !ok || now.Key == then.Key && tag != old {
			changed = append(changed, name)
		}
	}
	for name := range now.Tags {
		if _, ok := then.Tags[name]; !ok {
			changed = append(changed, name)
		}
	}
	slices.Sort(changed)
	return changed
}

const keySize = 32

// keyPath is "" for a user with no home.
func keyPath() string {
	state := os.Getenv("XDG_STATE_HOME")
	if home, err := os.UserHomeDir(); err == nil {
		state = cmp.Or(state, filepath.Join(home, ".local", "state"))
	}
	if !filepath.IsAbs(state) {
		return ""
	}
	return filepath.Join(state, "sieverw", "environment.key")
}

// readKey returns nil if there is none.
func readKey() []byte {
	key, err := limited.ReadFile(keyPath(), keySize)
	if err != nil || len(key) != keySize {
		return nil
	}
	return key
}

// makeKey makes the key if there is none and it can. Of campaigns that start together, the first to link its file wins.
func makeKey() {
	path := keyPath()
	if path == "" || readKey() != nil || os.MkdirAll(filepath.Dir(path), 0o700) != nil {
		return
	}
	file, err := os.CreateTemp(filepath.Dir(path), "key")
	if err != nil {
		return
	}
	defer os.Remove(file.Name())
	_, err = io.CopyN(file, rand.Reader, keySize)
	if errors.Join(err, file.Close()) == nil {
		_ = os.Link(file.Name(), path)
	}
}

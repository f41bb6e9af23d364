package peer

import "slices"

// Conversation is what the peer and the program have said to each other in one run.
type Conversation struct {
	Met      bool   `json:"met"`
	IsClient bool   `json:"program_is_client"`
	Address  string `json:"address"` // where they met: a host, or the path of a Unix socket as the program named it
	Type     string `json:"type"`    // stream, dgram or seqpacket
	Turns    []Turn `json:"turns"`
	Cut      bool   `json:"cut,omitempty"` // the program said more than is kept

	// Listens and Connects have the sockets that the program has used before they met, as --socket takes them.
	Listens, Connects []string `json:"-"`

	heard int // bytes
}

// Turn is a message of the peer's, or what the program has said between two of those.
type Turn struct {
	From string `json:"from"`
	Data []byte `json:"data"`
}

// Who has a turn.
const (
	FromPeer    = "peer"
	FromProgram = "program"
)

// MaxHeard is how many of the program's bytes are kept, and maxPlaces how many of its sockets.
const MaxHeard, maxPlaces = 1 << 20, 16

func (c *Conversation) add(from string, data []byte) {
	if from == FromProgram {
		c.heard += max(len(data), 1)
		if c.heard > MaxHeard {
			c.Cut = true
			return
		}
	}
	if last := len(c.Turns) - 1; from == FromProgram && c.Type == "stream" && last >= 0 && c.Turns[last].From == from {
		c.Turns[last].Data = append(c.Turns[last].Data, data...)
		return
	}
	c.Turns = append(c.Turns, Turn{from, append([]byte{}, data...)})
}

// Replies returns all that the program has said.
func (c *Conversation) Replies() (all []byte) {
	for _, turn := range c.Turns {
		if turn.From == FromProgram {
			all = append(all, turn.Data...)
		}
	}
	return all
}

func notePlace(places *[]string, a address, kind int) {
	if name := a.socket(kind).String(); a.isNamed() && len(*places) < maxPlaces && !slices.Contains(*places, name) {
		*places = append(*places, name)
	}
}

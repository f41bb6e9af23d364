package peer

import "testing"

func TestOnlyAStreamsAnswersAreJoined(t *testing.T) {
	for kind, want := range map[string]int{"stream": 3, "dgram": 4} {
		c := Conversation{Type: kind}
		for _, from := range []string{FromPeer, FromPeer, FromProgram, FromProgram} {
			c.add(from, []byte("a"))
		}
		if len(c.Turns) != want || c.Cut {
			t.Errorf("%s: got %q", kind, c.Turns)
		}
	}
}

func TestAFloodIsCutAndThePeersMessagesStay(t *testing.T) {
	c := Conversation{Type: "dgram"}
	c.add(FromProgram, make([]byte, MaxHeard))
	c.add(FromProgram, nil)
	c.add(FromPeer, []byte("last"))
	if !c.Cut || len(c.Turns) != 2 || string(c.Turns[1].Data) != "last" {
		t.Errorf("cut %v, with %d turns", c.Cut, len(c.Turns))
	}
}

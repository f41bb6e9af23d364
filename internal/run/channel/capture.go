package channel

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/sieverw/sieverw/internal/abi"
	"github.com/sieverw/sieverw/internal/base/parallel"
)

// MaxCapture is the size of the largest capture that is read, and MaxConnections the most that one gives.
const MaxCapture, MaxConnections = 64 << 20, 1024

const nextGeneration = "\x0a\x0d\x0d\x0a" // starts a pcapng file

// IsCapture reports whether a file starts as pcap or pcapng does.
func IsCapture(head []byte) bool {
	marks := []string{"\xd4\xc3\xb2\xa1", "\xa1\xb2\xc3\xd4", "\x4d\x3c\xb2\xa1", "\xa1\xb2\x3c\x4d", nextGeneration}
	return slices.ContainsFunc(marks, func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) })
}

// readCapture returns what one side of each connection has sent. If none uses the socket's port, all of its kind count.
func readCapture(data []byte, s Socket, isClient bool) (sessions [][][]byte, warning string) {
	all := connections{datagrams: s.Kind == abi.SocketUDP, byEnds: map[ends]*connection{}}
	// The library trusts some of a file's lengths.
	if err := parallel.Catch(func() error { return eachPacket(data, all.add) }); err != nil {
		warning = "the capture is truncated or damaged, so it gives only what comes before that"
	}
	chosen := slices.DeleteFunc(slices.Clone(all.list), func(c *connection) bool { return !slices.Contains(c.ports[:], s.Port) })
	if len(chosen) == 0 {
		chosen = all.list
	}
	for _, c := range chosen {
		sender := c.client(s.Port)
		if isClient {
			sender = 1 - sender
		}
		messages, isWhole := c.sides[sender].messages()
		if !isWhole && warning == "" {
			warning = "the capture lacks some bytes, so a connection gives only what comes before those"
		}
		if len(messages) > 0 {
			sessions = append(sessions, messages)
		}
	}
	switch {
	case len(sessions) > MaxConnections:
		return sessions[:MaxConnections], fmt.Sprintf("only the first %d connections of a capture are taken", MaxConnections)
	case len(sessions) == 0 && warning == "":
		return nil, fmt.Sprintf("the capture has no message for %v", s)
	}
	return sessions, warning
}

func eachPacket(data []byte, visit func(gopacket.Packet)) error {
	next, err := packetsOf(data)
	for err == nil {
		var frame []byte
		var link layers.LinkType
		frame, link, err = next()
		if err == nil {
			visit(gopacket.NewPacket(frame, link, gopacket.DecodeOptions{Lazy: true, NoCopy: true}))
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

type packetSource func() ([]byte, layers.LinkType, error)

func packetsOf(data []byte) (packetSource, error) {
	if bytes.HasPrefix(data, []byte(nextGeneration)) {
		return packetsOfBlocks(data)
	}
	r, err := pcapgo.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, io.ErrUnexpectedEOF
	}
	r.SetSnaplen(uint32(len(data))) // so that no length in the file makes a larger allocation
	return func() ([]byte, layers.LinkType, error) {
		frame, info, err := r.ReadPacketData()
		if errors.Is(err, io.EOF) && info.CaptureLength > 0 {
			err = io.ErrUnexpectedEOF
		}
		return frame, r.LinkType(), err
	}, nil
}

func packetsOfBlocks(data []byte) (packetSource, error) {
	r, err := pcapgo.NewNgReader(bytes.NewReader(data), pcapgo.NgReaderOptions{WantMixedLinkType: true, SkipUnknownVersion: true})
	if err != nil {
		return nil, io.ErrUnexpectedEOF
	}
	return func() ([]byte, layers.LinkType, error) {
		frame, info, err := r.ReadPacketData()
		if err != nil {
			return nil, 0, err
		}
		link, _ := info.AncillaryData[0].(layers.LinkType)
		return frame, link, nil
	}, nil
}

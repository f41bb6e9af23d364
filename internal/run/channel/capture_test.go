package channel

import (
	"bytes"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
)

type packet struct {
	from, to uint16
	seq      uint32
	flags    string // S, A and P for TCP; U makes it a datagram
	payload  string
}

var login = []packet{
	{5000, 21, 99, "S", ""}, {21, 5000, 499, "SA", ""}, {21, 5000, 500, "AP", "220"},
	{5000, 21, 100, "AP", "USER"}, {21, 5000, 503, "AP", "331"}, {5000, 21, 104, "AP", "PASS"},
}

func (p packet) frame() (gopacket.CaptureInfo, []byte) {
	has := func(flag string) bool { return strings.Contains(p.flags, flag) }
	ip := &layers.IPv4{Version: 4, Protocol: layers.IPProtocolTCP, SrcIP: net.IP{127, 0, 0, 1}, DstIP: net.IP{127, 0, 0, 1}}
	var transport gopacket.SerializableLayer = &layers.TCP{
		SrcPort: layers.TCPPort(p.from), DstPort: layers.TCPPort(p.to), Seq: p.seq, SYN: has("S"), ACK: has("A"), PSH: has("P"),
	}
	if has("U") {
		ip.Protocol, transport = layers.IPProtocolUDP, &layers.UDP{SrcPort: layers.UDPPort(p.from), DstPort: layers.UDPPort(p.to)}
	}
	link := &layers.Ethernet{SrcMAC: make([]byte, 6), DstMAC: make([]byte, 6), EthernetType: layers.EthernetTypeIPv4}
	buffer := gopacket.NewSerializeBuffer()
	must(gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true}, link, ip, transport, gopacket.Payload(p.payload)))
	return gopacket.CaptureInfo{CaptureLength: len(buffer.Bytes()), Length: len(buffer.Bytes())}, buffer.Bytes()
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func pcap(packets ...packet) string {
	var file bytes.Buffer
	w := pcapgo.NewWriter(&file)
	must(w.WriteFileHeader(65535, layers.LinkTypeEthernet))
	for _, p := range packets {
		must(w.WritePacket(p.frame()))
	}
	return file.String()
}

func pcapng(packets ...packet) string {
	var file bytes.Buffer
	w, err := pcapgo.NewNgWriter(&file, layers.LinkTypeEthernet)
	must(err)
	for _, p := range packets {
		must(w.WritePacket(p.frame()))
	}
	must(w.Flush())
	return file.String()
}

func TestCapturesGiveWhatOneSideSent(t *testing.T) {
	for _, capture := range []func(...packet) string{pcap, pcapng} {
		server, client, whole := sessionReader("tcp:21"), sessionReader("tcp:21"), capture(login...)
		client.IsClient = true
		expect(t, server, whole, "", "USER|PASS")
		expect(t, client, whole, "", "220|331")
		expect(t, server, capture(login[2:]...), "", "USER|PASS")
		expect(t, sessionReader("tcp:2121"), whole, "", "USER|PASS")
		expect(t, server, capture(slices.Concat(login, []packet{{5001, 80, 1, "AP", "other"}}, login[:4])...), "", "USER|PASS", "USER")
		expect(t, sessionReader("udp:21"), whole, "no message for udp:21")
		expect(t, sessionReader("udp:53"), capture(packet{9, 53, 0, "U", "a"}, packet{53, 9, 0, "U", "b"}, packet{9, 53, 0, "U", "c"}), "", "a|c")
	}
}

func TestAStreamIsPutTogether(t *testing.T) {
	const start = 1<<32 - 3 // its numbers wrap
	at := func(offset uint32, flags, payload string) packet {
		return packet{5000, 21, start + offset, flags, payload}
	}
	r, opening := sessionReader("tcp:21"), at(0, "S", "")
	expect(t, r, pcap(opening, at(3, "AP", "cd"), at(1, "A", "ab"), at(1, "A", "ab"), at(4, "AP", "def")), "", "abcd|ef")
	expect(t, r, pcap(opening, at(1, "AP", "ab"), at(9, "AP", "late")), "lacks some bytes", "ab")
}

func TestATruncatedCaptureGivesWhatIsWhole(t *testing.T) {
	for _, capture := range []func(...packet) string{pcap, pcapng} {
		whole := capture(login...)
		for size := len(capture(login[:5]...)) + 1; size < len(whole)-8; size++ {
			expect(t, sessionReader("tcp:21"), whole[:size], "truncated", "USER")
		}
		expect(t, sessionReader("tcp:21"), whole[:10], "truncated")
	}
}

func TestALengthInACaptureCostsNoMemory(t *testing.T) {
	for _, capture := range []func(...packet) string{pcap, pcapng} {
		whole := capture(login...)
		var before, after runtime.MemStats
		for at := 4; at+4 <= len(whole); at += 4 {
			runtime.ReadMemStats(&before)
			sessionReader("tcp:21").Read([]byte(whole[:at] + "\xf0\xff\xff\x7f" + whole[at+4:]))
			runtime.ReadMemStats(&after)
			if after.TotalAlloc-before.TotalAlloc > 1<<20 {
				t.Fatalf("a length at %d costs %d bytes", at, after.TotalAlloc-before.TotalAlloc)
			}
		}
	}
}

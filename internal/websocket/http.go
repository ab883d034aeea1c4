package websocket

import (
	"bufio"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
)

// maxHeadSize bounds an HTTP request or response, with room for cookies.
const maxHeadSize = 32 << 10

// The headers of an upgrade, and the only version of the protocol.
const (
	keyHeader        = "Sec-WebSocket-Key"
	acceptHeader     = "Sec-WebSocket-Accept"
	versionHeader    = "Sec-WebSocket-Version"
	protocolHeader   = "Sec-WebSocket-Protocol"
	extensionsHeader = "Sec-WebSocket-Extensions"

	version = "13"
	keySize = 16
)

// readHead reads the head of an HTTP request or response with parse, and leaves what
// follows it in the buffer. It fails at a first byte that is not HTTP, since other
// protocols may never send a line.
func readHead[T any](in *bufio.Reader, what string, parse func(*bufio.Reader) (*T, error)) (*T, error) {
	first, err := in.Peek(1)
	if err != nil {
		return nil, err
	}
	if first[0] < 'A' || first[0] > 'Z' {
		return nil, fmt.Errorf("not a WebSocket %s: it starts with %+q, so check that both sides use the same scheme", what, first)
	}
	source := &headReader{in: in, what: what}
	head, err := parse(bufio.NewReader(source))
	switch {
	case source.err != nil:
		return nil, source.err
	case err != nil:
		return nil, fmt.Errorf("not a WebSocket %s: %+.200q", what, err.Error())
	}
	return head, nil
}

// A headReader yields one byte at a time, so that the parser's own buffer takes nothing
// that follows the head.
type headReader struct {
	in   *bufio.Reader
	what string
	size int
	err  error // as it was before the parser wrapped it
}

func (r *headReader) Read(p []byte) (int, error) {
	if r.size == maxHeadSize {
		r.err = fmt.Errorf("the WebSocket %s has more than %d bytes of headers", r.what, maxHeadSize)
	}
	if r.err == nil {
		p[0], r.err = r.in.ReadByte()
	}
	if r.err != nil {
		return 0, r.err
	}
	r.size++
	return 1, nil
}

// findToken looks for want, in any letter case, in a header that is a list. It returns
// the peer's spelling, or "".
func findToken(h http.Header, name, want string) string {
	for token := range strings.SplitSeq(strings.Join(h.Values(name), ","), ",") {
		token = strings.TrimSpace(token)
		if strings.EqualFold(token, want) {
			return token
		}
	}
	return ""
}

func setUpgrade(h http.Header) {
	h.Set("Upgrade", "websocket")
	h.Set("Connection", "Upgrade")
}

func hasUpgrade(h http.Header) bool {
	return findToken(h, "Upgrade", "websocket") != "" && findToken(h, "Connection", "Upgrade") != ""
}

// acceptKey returns the server's answer to a client's key (RFC 6455, section 4.2.2).
func acceptKey(key string) string {
	sum := sha1.Sum([]byte(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
	return base64.StdEncoding.EncodeToString(sum[:])
}

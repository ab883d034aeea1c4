package websocket

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// Request asks the server of an open connection to upgrade it, for a ws or wss URL. The
// server must choose one of the subprotocols.
func Request(in *bufio.Reader, out io.Writer, url string, subprotocols []string) (*Conn, error) {
	r, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	var nonce [keySize]byte
	_, _ = rand.Read(nonce[:]) // never fails
	key := base64.StdEncoding.EncodeToString(nonce[:])
	setUpgrade(r.Header)
	r.Header.Set(keyHeader, key)
	r.Header.Set(versionHeader, version)
	r.Header.Set(protocolHeader, strings.Join(subprotocols, ","))
	if err := r.Write(out); err != nil {
		return nil, err
	}

	resp, err := readHead(in, "response", func(head *bufio.Reader) (*http.Response, error) { return http.ReadResponse(head, r) })
	if err != nil {
		return nil, err
	}
	chosen := slices.IndexFunc(subprotocols, func(ours string) bool { return strings.EqualFold(ours, resp.Header.Get(protocolHeader)) })
	switch {
	case resp.StatusCode != http.StatusSwitchingProtocols:
		reason, _ := in.Peek(in.Buffered()) // only what came with the head, since the rest may never come
		return nil, fmt.Errorf("the server refused the WebSocket upgrade with %+.50q: %+.200q", resp.Status, bytes.TrimSpace(reason))
	case !hasUpgrade(resp.Header) || resp.Header.Get(acceptHeader) != acceptKey(key):
		return nil, fmt.Errorf("not a WebSocket response: its Upgrade, Connection or %s header is wrong", acceptHeader)
	case resp.Header.Get(extensionsHeader) != "":
		return nil, errors.New("the server chose a WebSocket extension, and none was offered")
	case chosen < 0:
		return nil, fmt.Errorf("no common WebSocket subprotocol: the server does not speak %s", strings.Join(subprotocols, " or "))
	}
	return newConn(in, out, subprotocols[chosen], true), nil
}

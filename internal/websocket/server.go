package websocket

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
)

// Accept reads a client's request from in, and writes the response to out, which
// upgrades the connection or says why not.
func Accept(in *bufio.Reader, out io.Writer, p Policy) (*Conn, error) {
	r, err := readHead(in, "request", http.ReadRequest)
	if err != nil {
		return nil, err
	}
	h := http.Header{}
	status, subprotocol, err := p.answer(r, h)
	if err != nil {
		h.Set("Connection", "close")
		h.Set("Content-Type", "text/plain; charset=utf-8")
		h.Set("X-Content-Type-Options", "nosniff")          // the body quotes the request
		_ = writeResponse(out, status, h, err.Error()+"\n") // the refusal matters more than whether it arrives
		return nil, err
	}
	if err := writeResponse(out, status, h, ""); err != nil {
		return nil, err
	}
	return newConn(in, out, subprotocol, false), nil
}

// Hijack is [Accept] for a request that an HTTP server has read. It answers a refusal
// through w. Otherwise it takes the connection from the server, and passes it to adopt,
// which returns what to read and write in its place. The caller closes that, also after
// an error.
func Hijack(w http.ResponseWriter, r *http.Request, p Policy, adopt func(net.Conn) io.ReadWriter) (*Conn, error) {
	status, subprotocol, err := p.answer(r, w.Header())
	if err != nil {
		http.Error(w, err.Error(), status)
		return nil, err
	}
	conn, buf, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, "the HTTP server cannot hand over its connection: "+err.Error(), http.StatusNotImplemented)
		return nil, err
	}
	stream := adopt(conn)
	if err := writeResponse(stream, status, w.Header(), ""); err != nil {
		return nil, err
	}
	early, _ := buf.Peek(buf.Reader.Buffered()) // cannot fail
	in := bufio.NewReaderSize(io.MultiReader(bytes.NewReader(bytes.Clone(early)), stream), BufferSize)
	return newConn(in, stream, subprotocol, false), nil
}

// writeResponse uses the standard's words for the status, which libzmq insists on.
func writeResponse(out io.Writer, status int, h http.Header, body string) error {
	buf := bufio.NewWriter(out) // keeps the first error for Flush
	fmt.Fprintf(buf, "HTTP/1.1 %d %s\r\n", status, http.StatusText(status))
	_ = h.Write(buf)
	fmt.Fprintf(buf, "\r\n%s", body)
	return buf.Flush()
}

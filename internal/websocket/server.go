package websocket

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"maps"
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

// Hijack is [Accept] for a request that an HTTP server has read. It answers through w, so
// that middleware sees the status and may add headers. After the upgrade, Hijack takes the
// connection from the server and passes it to adopt, which returns what to read and write
// in the connection's place. The caller must close what adopt returned. If Hijack fails, it
// has not called adopt.
func Hijack(w http.ResponseWriter, r *http.Request, p Policy, adopt func(net.Conn) io.ReadWriter) (*Conn, error) {
	h := http.Header{}
	status, subprotocol, err := p.answer(r, h)
	hijacker, canHijack := findWriter[http.Hijacker](w)
	if err == nil && !canHijack {
		err = fmt.Errorf("the HTTP server cannot hand over its connection: %w", http.ErrNotSupported)
		http.Error(w, err.Error(), http.StatusNotImplemented)
		return nil, err
	}
	maps.Copy(w.Header(), h)
	if err != nil {
		http.Error(w, err.Error(), status)
		return nil, err
	}
	w.WriteHeader(status)
	// Gin's writer holds the status back until this call, and its Hijack does not send it.
	if lazy, ok := findWriter[interface{ WriteHeaderNow() }](w); ok {
		lazy.WriteHeaderNow()
	}
	conn, buf, err := hijacker.Hijack() // this sends the response
	if err != nil {
		return nil, fmt.Errorf("the HTTP server did not hand over its connection: %w", err)
	}
	stream := adopt(conn)
	early, _ := buf.Peek(buf.Reader.Buffered()) // cannot fail
	in := bufio.NewReaderSize(io.MultiReader(bytes.NewReader(bytes.Clone(early)), stream), BufferSize)
	return newConn(in, stream, subprotocol, false), nil
}

// findWriter returns the outermost layer of w that is a T. It follows Unwrap, as
// [http.ResponseController] does.
func findWriter[T any](w http.ResponseWriter) (T, bool) {
	for {
		layer, found := w.(T)
		wrapper, wraps := w.(interface{ Unwrap() http.ResponseWriter })
		if found || !wraps {
			return layer, found
		}
		w = wrapper.Unwrap()
	}
}

// writeResponse uses the standard's words for the status, which libzmq insists on.
func writeResponse(out io.Writer, status int, h http.Header, body string) error {
	buf := bufio.NewWriter(out) // keeps the first error for Flush
	fmt.Fprintf(buf, "HTTP/1.1 %d %s\r\n", status, http.StatusText(status))
	_ = h.Write(buf)
	fmt.Fprintf(buf, "\r\n%s", body)
	return buf.Flush()
}

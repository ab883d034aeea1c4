package driver

import (
	"time"

	"github.com/skeinmq/skein/bench/internal/workload"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// The control protocol is one JSON frame each way, between REQ and REP.
const (
	// version changes with the protocol, the payload or a pattern's sides. A new
	// pattern leaves it alone, so that other releases can still run the old ones.
	version = 1

	// opOpen starts a row, and gives its name and the address of its socket.
	opOpen = "open"
	// opWatch renews the row's lease. It is answered at once if the server's
	// side fails, and otherwise after a tenth of the silence limit.
	opWatch = "watch"
	// opClose ends the row, and is answered once its socket is closed.
	opClose = "close"

	// unknownPattern starts every release's refusal of a pattern that it lacks.
	unknownPattern = "unknown pattern "

	// defaultSilenceLimit is how long each end waits for a sign of the other.
	defaultSilenceLimit = 10 * time.Second
)

var controlConfig = socket.Config{MaxMessageSize: 16 << 10}

type request struct {
	Version  int               `json:"version"`
	Op       string            `json:"op"`
	Workload workload.Workload `json:"workload,omitzero"`
	Row      string            `json:"row,omitempty"`
}

type reply struct {
	Error string `json:"error,omitempty"`
	Row   string `json:"row,omitempty"`
	Addr  string `json:"addr,omitempty"`
}

// Transport returns the transport that an endpoint names, or "" if it names none.
func Transport(endpoint string) string {
	e, _ := transport.Parse(endpoint)
	return e.Scheme
}

// portOf returns the port of a TCP endpoint, or "" if it has none.
func portOf(endpoint string) string { return partsOf(endpoint).Port }

// withPort returns a TCP endpoint with another port.
func withPort(endpoint, port string) string {
	parts := partsOf(endpoint)
	parts.Port = port
	return transport.Endpoint{Scheme: workload.TCP, Address: parts.String()}.String()
}

// partsOf returns empty parts for a malformed endpoint. A socket refuses an endpoint
// that is made of those.
func partsOf(endpoint string) transport.Parts {
	e, _ := transport.Parse(endpoint)
	parts, _ := e.Parts()
	return parts
}

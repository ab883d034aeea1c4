// Package frame reads and writes the frames of STOMP 1.0, 1.1 and 1.2, for the
// listener and the bridge alike.
//
// Of Skein it imports only mapping.
package frame

import (
	"fmt"
	"strings"

	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
)

// A Version decides how headers are escaped. Later ones compare greater.
type Version string

// The versions. Until one is agreed, frames are those of 1.0.
const (
	V10 Version = "1.0"
	V11 Version = "1.1"
	V12 Version = "1.2"
)

// A Frame is one command, with what it carries.
type Frame struct {
	Command string
	Headers []mapping.Header
	Body    []byte
}

// New returns a frame with headers, whose names and values alternate.
func New(command string, headers ...string) *Frame {
	f := &Frame{Command: command}
	for i := 0; i < len(headers); i += 2 {
		f.Add(headers[i], headers[i+1])
	}
	return f
}

// Add adds a header.
func (f *Frame) Add(name, value string) {
	f.Headers = append(f.Headers, mapping.Header{Name: name, Value: value})
}

// Get returns the first header with a name, or "".
func (f *Frame) Get(name string) string {
	value, _ := mapping.Find(f.Headers, name)
	return value
}

// Has reports whether f has a header with a name, even an empty one.
func (f *Frame) Has(name string) bool {
	_, found := mapping.Find(f.Headers, name)
	return found
}

var escapers = map[Version]*strings.Replacer{
	V10: strings.NewReplacer(),
	V11: strings.NewReplacer(`\`, `\\`, "\n", `\n`, ":", `\c`),
	V12: strings.NewReplacer(`\`, `\\`, "\n", `\n`, ":", `\c`, "\r", `\r`),
}

// Encode returns f as it goes on the wire. It refuses text that would end a header
// or the frame, in the eyes of the specification or of a common client.
func (f *Frame) Encode(v Version) ([]byte, error) {
	if f.Command == "CONNECT" || f.Command == "CONNECTED" {
		v = V10
	}
	escaper := escapers[v]
	out := append(append(make([]byte, 0, 32*(len(f.Headers)+1)+len(f.Body)), f.Command...), '\n')
	for _, h := range f.Headers {
		name, value := escaper.Replace(h.Name), escaper.Replace(h.Value)
		if name == "" || strings.ContainsAny(name, "\x00\r\n:") || strings.ContainsAny(value, "\x00\r\n") {
			return nil, fmt.Errorf("the header %.80q has a character that STOMP %s cannot carry there", h.Name, v)
		}
		out = append(append(append(append(out, name...), ':'), value...), '\n')
	}
	return append(append(append(out, '\n'), f.Body...), 0), nil
}

package transport

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// A reticent transport does not say how far it reaches.
type reticent struct{ Transport }

func TestOnlyWhatOtherMachinesCannotReachIsLocal(t *testing.T) {
	for _, c := range []struct {
		transport Transport
		address   string
		want      bool
	}{
		{TCP{}, "127.0.0.1:5555", true},
		{TCP{}, "localhost:*", true},
		{TCP{}, "[::1]:5555", true},
		{TCP{}, "*:5555", false},
		{TCP{}, "0.0.0.0:5555", false},
		{TCP{}, "[::]:5555", false},
		{TCP{}, "192.0.2.1:5555", false},
		{TCP{}, ":5555", false},
		{TCP{}, "127.0.0.1", false},
		{TCP{}, "127.0.0.1:1;127.0.0.1:2", false},
		{IPC{}, "/run/app.sock", true},
		{Inproc{}, "jobs", true},
		{TLS{}, "127.0.0.1:5555", true},
		{TLS{}, "*:5555", false},
		{TLS{Over: Inproc{}}, "*:5555", true},
		{TLS{Over: reticent{TCP{}}}, "127.0.0.1:5555", false},
		{reticent{Inproc{}}, "jobs", false},
		{nil, "jobs", false},
	} {
		assert.Equal(t, c.want, IsLocal(t.Context(), c.transport, Endpoint{"own", c.address}), "%#v at %s", c.transport, c.address)
	}
}

func TestTransportsCheckAnAddressThatWasNotParsed(t *testing.T) {
	for scheme, want := range map[string]string{"tcp": "no port", "ipc": "no path", "inproc": "no name"} {
		_, err := builtIn[scheme].Listen(Endpoint{})
		assert.ErrorContains(t, err, want)
		_, err = builtIn[scheme].Dial(t.Context(), Endpoint{})
		assert.ErrorContains(t, err, want)
		_, err = builtIn[scheme].Dial(t.Context(), Endpoint{scheme, "*"})
		assert.ErrorContains(t, err, "only for binding")
	}
}

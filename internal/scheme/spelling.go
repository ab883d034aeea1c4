package scheme

import (
	"errors"

	"github.com/skeinmq/skein/transport"
)

var errBadName = errors.New("is no scheme: write a letter and then letters, digits, +, - or ., and no ://")

// ParseName returns the name of a scheme as an Endpoint has it. The caller quotes the
// name in front of an error.
func ParseName(name string) (string, error) {
	e, err := transport.Parse(name + "://")
	if err != nil || e.Address != "" {
		return "", errBadName
	}
	return e.Scheme, nil
}

// Canonical returns the one spelling of an endpoint to dial. A malformed one, which
// Connect refuses, stays as it is.
func Canonical(endpoint string) string {
	if e, err := transport.ParseConnect(endpoint); err == nil {
		return e.String()
	}
	return endpoint
}

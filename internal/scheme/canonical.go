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

// Missing returns those of endpoints that are not in others. Both are endpoints to dial,
// and two spellings of one endpoint count as equal.
func Missing(endpoints, others []string) (missing []string) {
	seen := map[string]bool{}
	for _, e := range others {
		seen[Canonical(e)] = true
	}
	for _, e := range endpoints {
		if canonical := Canonical(e); !seen[canonical] {
			seen[canonical], missing = true, append(missing, e)
		}
	}
	return missing
}

// Canonical returns the canonical spelling of an endpoint to dial. It returns a malformed
// endpoint unchanged, for Connect to refuse.
func Canonical(endpoint string) string {
	if e, err := transport.ParseConnect(endpoint); err == nil {
		return e.String()
	}
	return endpoint
}

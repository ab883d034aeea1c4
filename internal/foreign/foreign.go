// Package foreign recognises names that are written as for another broker, which
// would declare something other than their author meant.
//
// It imports no other package of Skein.
package foreign

import (
	"fmt"
	"strings"
)

// Name says what to write in place of a STOMP path, or of ActiveMQ's wildcard.
func Name(name string) error {
	name = strings.TrimSpace(name)
	for _, prefix := range []string{"/queue/", "/topic/", "/exchange/"} {
		if len(name) > len(prefix) && strings.EqualFold(name[:len(prefix)], prefix) {
			return fmt.Errorf("write the bare name %q: %s is only for STOMP clients", name[len(prefix):], prefix)
		}
	}
	if name == ">" || strings.HasSuffix(name, ".>") {
		return fmt.Errorf("write %q: > is a wildcard only for STOMP clients", name[:len(name)-1]+"#")
	}
	return nil
}

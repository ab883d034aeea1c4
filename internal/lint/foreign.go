package lint

import (
	"fmt"
	"strings"
)

// ForeignName finds a name that is written as for another broker: a STOMP path such as
// /queue/jobs, or ActiveMQ's wildcard ">". Skein would take either literally.
func ForeignName(name string) error {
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

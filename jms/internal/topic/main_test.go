package topic

import (
	"flag"
	"testing"
)

// Property tests draw the same cases on every run, unless -rapid.seed is given.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

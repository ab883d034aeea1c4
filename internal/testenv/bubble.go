package testenv

import (
	"runtime"
	"testing"
	"testing/synctest"
)

// Bubble is [synctest.Test], made safe under the race detector. A test that
// calls it must not be parallel.
//
// In a bubble, a timer that is already due fires on the thread that sets or
// awaits it, and uses race-detector state that the whole bubble shares. If two
// threads fire timers at once, the detector crashes (go.dev/issue/78156). So
// under the detector, Bubble runs f on one thread. The detector still finds
// races, since it goes by the order of events and not by their overlap. Without
// the detector, f has every thread.
func Bubble(t *testing.T, f func(t *testing.T)) {
	t.Helper()
	if raceDetector {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	}
	synctest.Test(t, f) //nolint:forbidigo // the one call
}

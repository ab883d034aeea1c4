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
// awaits it, in a context of the detector that the whole bubble shares. Two
// threads that do so at once crash the detector (go.dev/issue/78156). So the
// bubble then gets one thread: races are found by the order of events, and the
// run without the detector keeps every thread.
func Bubble(t *testing.T, f func(t *testing.T)) {
	t.Helper()
	if raceDetector {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	}
	synctest.Test(t, f) //nolint:forbidigo // the one call
}

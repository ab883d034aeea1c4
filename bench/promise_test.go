package bench

import (
	"testing"

	"github.com/skeinmq/skein/internal/promise"
)

func TestTheReportKeepsItsPromises(t *testing.T) {
	promise.Keep(t, "bench", promise.Keys[document]("", "json"))
}

package discovery

import (
	"slices"
	"testing"

	"github.com/skeinmq/skein/internal/promise"
)

func TestGossipKeepsItsPromises(t *testing.T) {
	promise.Keep(t, "gossip", slices.Concat(promise.Keys[message]("message.", "json"), promise.Keys[record]("record.", "json")))
}

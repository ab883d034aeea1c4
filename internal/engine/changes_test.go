package engine

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestCompactedChangesLeaveAPublisherWithTheSameSubscriptions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var log changeLog
		subscriber, publisher := map[string]bool{}, map[string]bool{}
		prefix := rapid.StringMatching(`[a-c]`)
		t.Repeat(map[string]func(*rapid.T){
			"subscribe": func(t *rapid.T) {
				p := prefix.Draw(t, "prefix")
				log.add(change{prefix: p, subscribe: true, first: !subscriber[p]})
				subscriber[p] = true
			},
			"cancel": func(t *rapid.T) {
				if p := prefix.Draw(t, "prefix"); subscriber[p] {
					log.add(change{prefix: p})
					delete(subscriber, p)
				}
			},
			"compact": func(*rapid.T) { log.compact() },
			"send": func(t *rapid.T) {
				for _, c := range log.changes {
					publisher[c.prefix] = true
					if !c.subscribe {
						delete(publisher, c.prefix)
					}
				}
				log = changeLog{}
				require.Equal(t, subscriber, publisher)
			},
		})
	})
}

func TestChangesStayBoundedWhileAPublisherDoesNotRead(t *testing.T) {
	var log changeLog
	for i := range 200_000 {
		log.add(change{prefix: strconv.Itoa(i), subscribe: true, first: true})
		log.add(change{prefix: strconv.Itoa(i)})
	}
	require.Less(t, len(log.changes), 70_000)
}

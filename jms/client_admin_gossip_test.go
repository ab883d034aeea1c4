package jms

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/linking"
)

func TestALargeGossipGroupIsListedWholeThroughAReplicaOrItsReplicaSet(t *testing.T) {
	atSites(t, forClients(QueueConfig{}), []string{inSet}, func(t *testing.T, s *site) {
		group := make([]linking.Member, 5)
		for i := range group {
			group[i] = linking.Member{Name: fmt.Sprint("m", i), Homes: []string{strings.Repeat("q", memberPageBytes/2)}}
		}
		require.NoError(t, s.home.NewLinker(linking.Config{Members: func() []linking.Member { return group }}).Start())
		for _, id := range []string{s.home.ID(), s.set.stats().ID} {
			members, err := s.set.client("a", "b", "c").Admin(id).Members(soon(t))
			require.NoError(t, err)
			require.Len(t, members, len(group))
			assert.Equal(t, "m4", members[4].Name)
		}
	})
}

package replica

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms/internal/wire"
)

func replicasAt(count int) map[string]string {
	replicas := map[string]string{}
	for i := range count {
		replicas[string(rune('a'+i))] = fmt.Sprint("tcp://127.0.0.1:", i+1)
	}
	return replicas
}

func TestReplicasAsTheyAreTypedGiveTheSameAsCleanOnes(t *testing.T) {
	name, replicas, err := CleanReplicas(" B\r\n", map[string]string{"A": " TCP://127.0.0.1:1\r\n", "\tb\r\n": "tcp://127.0.0.1:2", "c": "Tcp://127.0.0.1:3 "})
	require.NoError(t, err)
	require.Equal(t, "b", name)
	require.Equal(t, replicasAt(3), replicas)
}

func TestAReplicaSetHasThreeToSevenReplicas(t *testing.T) {
	for count := range 9 {
		if _, _, err := CleanReplicas("a", replicasAt(count)); count >= 3 && count <= 7 {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, fmt.Sprint("the list has ", count))
		}
	}
}

func TestABadListOfReplicasIsRefusedWithTheCause(t *testing.T) {
	for _, c := range []struct{ own, name, endpoint, cause string }{
		{"a", " B", "inproc://d", "replica b is listed twice"},
		{"a", "d", " TCP://127.0.0.1:2", "replicas b and d have the same endpoint"},
		{"a", "", "inproc://d", "1 to 64 letters"},
		{"a", strings.Repeat("d", 65), "inproc://d", "1 to 64 letters"},
		{"a", "d\x1b[2J", "inproc://d", `"d\x1b[2J"`},
		{"a", "d", "", "replica d: the others cannot dial"},
		{"a", "d", "tcp://*:4", "replica d: the others cannot dial"},
		{"a", "d", "tcp://127.0.0.1", "no port"},
		{"", "d", "inproc://d", "1 to 64 letters"},
		{"e", "d", "inproc://d", "e, is not in the list of replicas: a, b, c, d"},
	} {
		replicas := replicasAt(3)
		replicas[c.name] = c.endpoint
		_, _, err := CleanReplicas(c.own, replicas)
		require.ErrorIs(t, err, wire.Invalid, c)
		require.ErrorContains(t, err, c.cause)
	}
}

func TestTwoSpellingsOfOneEndpointAreRefused(t *testing.T) {
	replicas := replicasAt(3)
	replicas["d"], replicas["e"] = "tcp://localhost:4", "tcp://LocalHost:4"
	_, _, err := CleanReplicas("a", replicas)
	require.ErrorContains(t, err, "replicas d and e have the same endpoint")
}

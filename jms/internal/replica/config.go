package replica

import (
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/skeinmq/skein/internal/replicaset"
	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/wire"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// Config sets up a Replica. Its functions are called with no lock held.
type Config struct {
	Machine
	Dir string
	// Name is this replica's name, and Replicas maps each replica's name to its endpoint. Both
	// come from CleanReplicas.
	Name     string
	Replicas map[string]string

	// Links is the Manager of the replica's node, and Client sets up the sockets that dial.
	Links  *link.Manager
	Client socket.Config
	Logger *slog.Logger

	// NewHomeID returns the id for a replica set that is founded with an empty store.
	NewHomeID func() string
	// Lead opens the home on a Term. The home is closed when the replica hands over, and at
	// the latest when the Term has ended.
	Lead func(*Term) (io.Closer, error)
	// Changed is told where the home runs, and the pass by which the leader knows this replica.
	Changed func(l wire.Leadership, pass string)
	// Failed is called once if the replica stops by itself, and must not wait.
	Failed func(error)
}

// CleanReplicas checks a replica's name and the list of all replicas, and returns both in
// canonical form.
func CleanReplicas(name string, replicas map[string]string) (string, map[string]string, error) {
	if len(replicas) < replicaset.MinSize || len(replicas) > replicaset.MaxSize {
		return "", nil, wire.Invalid.Errorf("a replica set has %d to %d replicas, best three or five, and the list has %d", replicaset.MinSize, replicaset.MaxSize, len(replicas))
	}
	cleaned, names := map[string]string{}, map[string]string{}
	for _, typed := range slices.Sorted(maps.Keys(replicas)) {
		replica, endpoint, err := CleanReplica(typed, replicas[typed])
		switch {
		case err != nil:
			return "", nil, err
		case cleaned[replica] != "":
			return "", nil, wire.Invalid.Errorf("replica %s is listed twice", replica)
		case names[endpoint] != "":
			return "", nil, wire.Invalid.Errorf("replicas %s and %s have the same endpoint, %s", names[endpoint], replica, endpoint)
		}
		cleaned[replica], names[endpoint] = endpoint, replica
	}
	name, err := CleanName(name)
	if err == nil && cleaned[name] == "" {
		err = wire.Invalid.Errorf("this replica, %s, is not in the list of replicas: %s", name, strings.Join(slices.Sorted(maps.Keys(cleaned)), ", "))
	}
	return name, cleaned, err
}

// CleanName checks a replica's name, and returns it in canonical form.
func CleanName(typed string) (string, error) {
	name, valid := replicaset.CleanName(typed)
	if !valid {
		return "", wire.Invalid.Errorf("a replica's name is %s, not %.80q", replicaset.NameRule, typed)
	}
	return name, nil
}

// CleanReplica is CleanName for a name and an endpoint.
func CleanReplica(name, endpoint string) (_, _ string, err error) {
	if name, err = CleanName(name); err != nil {
		return "", "", err
	}
	e, err := transport.ParseConnect(endpoint)
	if err != nil {
		return "", "", wire.Invalid.Errorf("replica %s: the others cannot dial %.200q: %v", name, endpoint, err)
	}
	return name, e.String(), nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skeinmq/skein/bench/internal/durable"
	"github.com/skeinmq/skein/bench/peers/internal/rig"
)

func serveJetStreamReplica(ctx context.Context, name string, ports []string, dir string, ready func(addr string)) error {
	opts := natsOptions(dir, true)
	opts.ServerName = name
	opts.Cluster = server.ClusterOpts{Name: queueName, Host: "127.0.0.1"}
	for i, replica := range replicaNames {
		opts.Routes = append(opts.Routes, server.RoutesFromStr("nats://127.0.0.1:"+ports[i])...)
		if replica == name {
			var err error
			if opts.Cluster.Port, err = strconv.Atoi(ports[i]); err != nil {
				return err
			}
		}
	}
	return serveJetStream(ctx, opts, ready)
}

// natsReplicas is a stream with three replicas, through a connection to its leader.
type natsReplicas struct{ *natsQueue }

// dialJetStreamCluster creates the stream, and tries each server in turn until one is its leader.
func dialJetStreamCluster(ctx context.Context, addrs string) (durable.Queue, error) {
	var q natsReplicas
	servers, tries := strings.Fields(addrs), 0
	err := rig.Await(ctx, startLimit, func(ctx context.Context) (err error) {
		// A cluster that has elected no leader yet does not answer.
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		tries++
		if q.natsQueue, err = openStream(ctx, servers[tries%len(servers)], len(replicaNames)); err != nil {
			return err
		}
		cluster, err := q.checkLeader(ctx)
		if err == nil && slices.ContainsFunc(cluster.Replicas, func(p *jetstream.PeerInfo) bool { return !p.Current }) {
			err = errors.New("a replica of the stream is behind")
		}
		if err != nil {
			return errors.Join(err, q.Close())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return q, nil
}

// checkLeader fails unless the client's server leads the stream, with two followers.
func (q natsReplicas) checkLeader(ctx context.Context) (*jetstream.ClusterInfo, error) {
	info, err := q.stream.Info(ctx)
	if err != nil {
		return nil, err
	}
	if info.Cluster == nil || len(info.Cluster.Replicas) != len(replicaNames)-1 {
		return nil, errors.New("the stream does not have three replicas")
	}
	if ours := q.conn.ConnectedServerName(); info.Cluster.Leader != ours {
		return nil, fmt.Errorf("the client is connected to %q, and the stream's leader is %q", ours, info.Cluster.Leader)
	}
	return info.Cluster, nil
}

func (q natsReplicas) Exhausted(ctx context.Context) (bool, error) {
	if _, err := q.checkLeader(ctx); err != nil {
		return false, err
	}
	return q.natsQueue.Exhausted(ctx)
}

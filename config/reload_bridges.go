package config

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/skeinmq/skein/jms"
)

// bridgeTimeout bounds a bridge's wait for the homes that it takes messages from, so that a
// silent home cannot hold up every later reload.
const bridgeTimeout = 10 * time.Second

// readBridges reads the files of the bridges that are new or have changed.
func (r *reload) readBridges() error {
	r.bridges = map[name]*bridgeStart{}
	var errs []error
	for n, section := range r.file.doc.Bridges {
		value := r.values["bridges."+string(n)]
		if running := r.inForce.bridges[n]; running == nil || running.value != value {
			if err := section.checkFiles(); err != nil {
				errs = append(errs, err)
				continue
			}
			start, err := section.read(n, value)
			r.bridges[n], errs = start, append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// probeBridges attaches a consumer for each outgoing route of the new and changed bridges,
// to refuse a bridge that could not start. The consumers take no message. They stay until
// done is called, so that a queue that is deleted with its last consumer outlasts a
// bridge's restart.
func (r *reload) probeBridges(ctx context.Context) (done func(), _ error) {
	ctx, cancel := context.WithTimeout(ctx, bridgeTimeout)
	defer cancel()
	var probes []*jms.Consumer
	var errs []error
	for _, n := range sortedKeys(r.bridges) {
		for _, route := range r.bridges[n].section.Out {
			probe, err := r.node.Consume(ctx, jms.Destination(route.From), jms.ConsumerConfig{Prefetch: -1})
			if err == nil {
				probes = append(probes, probe)
				err = r.checkSubscription(ctx, n, &route)
			}
			errs = append(errs, route.wrap(err))
		}
	}
	return func() {
		for _, probe := range probes {
			_ = probe.Close() // it has no error
		}
	}, report(errs...)
}

// checkSubscription refuses a route whose durable subscription the node could not keep, or
// would have to empty.
func (r *reload) checkSubscription(ctx context.Context, bridge name, route *outSection) error {
	if route.Subscription == "" {
		return nil
	}
	from := jms.Destination(route.From)
	isOwn := slices.ContainsFunc(sortedKeys(r.file.merged(&r.options).Topics), func(t string) bool { return jms.Topic(t).Overlaps(from) })
	if isOwn && r.config.Dir == "" {
		return errors.New("a durable subscription needs a directory, and the node runs without one")
	}
	stored, err := r.storedResources(ctx)
	clientID, subscription := bridgeClientID(bridge), cleanName(route.Subscription)
	if stored == nil || !slices.ContainsFunc(stored.Subscriptions, func(s jms.Subscription) bool {
		return s.ClientID == clientID && s.Name == subscription && (s.Topic != from.Name() || s.Selector != route.Selector)
	}) {
		return err
	}
	stats, err := r.node.Admin(r.node.ID()).Stats(ctx) // at a replica, those of its replica set
	for _, q := range stats.Queues {
		if q.Name == subscriptionQueue(clientID, subscription) && q.Messages > 0 {
			return fmt.Errorf("another topic or selector would empty the subscription %s, which has messages (%d now): wait until they have crossed, or give the route a new subscription",
				subscription, q.Messages)
		}
	}
	return err
}

// switchBridges stops and starts the bridges that differ, and leaves the others alone.
func (r *reload) switchBridges() {
	for _, n := range sortedKeys(r.inForce.bridges) {
		if _, stays := r.file.doc.Bridges[n]; !stays {
			r.warn(r.stopBridge(n))
			r.changed("bridges.%s: stopped", n)
		}
	}
	for _, n := range sortedKeys(r.bridges) {
		done := "started"
		if r.inForce.bridges[n] != nil {
			r.warn(r.stopBridge(n))
			done = "restarted"
		}
		ctx, cancel := context.WithTimeout(r.ctx, bridgeTimeout)
		if err := r.startBridge(ctx, r.bridges[n]); err != nil {
			r.warn(fmt.Errorf("%w: the bridge does not run, and the next reload tries again", err))
		} else {
			r.changed("bridges.%s: %s", n, done)
		}
		cancel()
	}
}

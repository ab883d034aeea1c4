package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/jms"
)

// subscriptionFlags help an argument to name a subscription.
type subscriptionFlags struct {
	Subscription *string `placeholder:"NAME" help:"With topic:PATTERN, the durable or shared subscription of this name."`
	ClientID     string  `placeholder:"ID" help:"The subscription's client id, if it has one."`
}

// A queueName is a queue as a user may name it: as "admin list queues" does, or by its subscription.
type queueName struct {
	// destination is the queue, or else the subscription's topic if that was given.
	destination            jms.Destination
	subscription, clientID string
}

// parseName reads an argument. The result may be a topic or an exchange.
func (f *subscriptionFlags) parseName(argument string) (n queueName, err error) {
	n.clientID = cleanName(f.ClientID)
	name, isSubscription := cutSubscription(argument)
	if !isSubscription {
		if n.destination, err = parseListed(argument); err != nil {
			return n, fmt.Errorf("%w; a subscription is subscription:NAME", err)
		}
		name = ""
	}
	switch {
	case f.Subscription != nil && !n.destination.IsTopic():
		return n, errors.New("--subscription is only for topic:PATTERN")
	case f.Subscription != nil:
		name, isSubscription = *f.Subscription, true
	case !isSubscription && n.clientID != "":
		return n, errors.New("--client-id is only for a subscription")
	}
	n.subscription = cleanName(name)
	if isSubscription && n.subscription == "" {
		return n, errors.New("the subscription's name cannot be empty")
	}
	return n, nil
}

// parseQueue is parseName for a command that acts on messages.
func (f *subscriptionFlags) parseQueue(argument string) (queueName, error) {
	n, err := f.parseName(argument)
	switch d := n.destination; {
	case err != nil || n.subscription != "" || d == jms.Queue(d.Name()):
		return n, err
	case d.IsTopic():
		return n, fmt.Errorf("%s holds no messages, and only a queue or a subscription does: add --subscription NAME", d)
	default:
		return n, fmt.Errorf("%s holds no messages, and only a queue or a subscription does: name a queue that is bound to it", d)
	}
}

// parseListed reads a destination as "admin list queues" shows it. The name of a queue that
// the node made needs no "queue:", and may be longer than other names, so it is left for
// the node to check.
func parseListed(text string) (jms.Destination, error) {
	name := strings.TrimSpace(text)
	if kind, rest, _ := strings.Cut(name, ":"); keyword([]byte(kind)) == "queue" {
		name = strings.TrimSpace(rest)
	}
	if isNodesOwn(jms.Queue(name)) {
		return jms.Queue(name), nil
	}
	return jms.ParseDestination(text)
}

func isNodesOwn(queue jms.Destination) bool {
	return jms.QueueStats{Name: queue.Name()}.Kind() != jms.KindQueue
}

// resolve returns the destination that n stands for at one node.
func (n queueName) resolve(ctx context.Context, node *jms.Admin) (jms.Destination, error) {
	if n.subscription == "" {
		return n.destination, nil
	}
	queue, topic, err := node.FindSubscription(ctx, n.clientID, n.subscription)
	if err == nil && n.destination != "" && !n.destination.Overlaps(topic) {
		return "", fmt.Errorf("subscription:%s is for %s, and not for %s", n.subscription, topic, n.destination)
	}
	return queue, err
}

// queueArgument names the queue whose messages a command acts on.
type queueArgument struct {
	Queue *string `arg:"" help:"queue:NAME, with any name that \"admin list queues\" shows, or subscription:NAME."`
	subscriptionFlags

	name queueName
}

func (a *queueArgument) check() (err error) {
	if a.Queue != nil { // otherwise the parser names what is missing
		a.name, err = a.parseQueue(*a.Queue)
	}
	return err
}

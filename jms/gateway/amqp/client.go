package amqp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/internal/bridge"
	"github.com/skeinmq/skein/jms/gateway/internal/server"
)

// A client is one connection of a bridge, with its one channel.
type client struct {
	conn    *amqp091.Connection
	channel *amqp091.Channel
	running sync.WaitGroup
}

// withClient logs in, calls use with a context that ends with the channel, and logs out. The
// library's calls take no context, so a wait in one of them is ended by closing the
// connection.
func withClient(ctx context.Context, server *bridge.Server, cfg *gateway.Config, use func(context.Context, *client) error) error {
	open, hangUp := bridge.WithGrace(ctx)
	defer hangUp()
	c := new(client)
	err := c.login(open, server, cfg)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	closed := c.channel.NotifyClose(make(chan *amqp091.Error, 1))
	c.running.Go(func() {
		if cause := <-closed; cause != nil {
			fail(explain(cause))
		}
		fail(net.ErrClosed)
	})
	err = use(ctx, c)
	fail(err)
	defer time.AfterFunc(time.Second, hangUp).Stop()
	_ = c.channel.Close() // its answer shows that the acknowledgements were taken
	_ = c.conn.Close()
	c.running.Wait()
	return err
}

func (c *client) login(ctx context.Context, broker *bridge.Server, cfg *gateway.Config) (err error) {
	var socket server.TimeoutConn
	settings := amqp091.Config{
		Vhost: broker.Path, TLSClientConfig: broker.TLS, Properties: amqp091.NewConnectionProperties(),
		Dial: func(string, string) (net.Conn, error) {
			conn, err := broker.Dial(ctx)
			if err != nil {
				return nil, err
			}
			socket.Conn = conn
			return &socket, conn.SetDeadline(time.Now().Add(bridge.DialTimeout)) // the library lifts it
		},
	}
	settings.Properties.SetClientConnectionName("skein bridge " + cfg.Name)
	if cfg.User != "" {
		settings.SASL = []amqp091.Authentication{&amqp091.PlainAuth{Username: cfg.User, Password: cfg.Password}}
	} else if broker.TLS != nil && len(broker.TLS.Certificates) > 0 {
		settings.SASL = []amqp091.Authentication{&amqp091.ExternalAuth{}}
	}
	if c.conn, err = amqp091.DialConfig(broker.Scheme+"://"+net.JoinHostPort(broker.Host, broker.Port), settings); err == nil {
		// The library renews its read deadline only while it can write. It would therefore
		// hang up on a broker that has blocked the connection, and each new connection would
		// send the batch again.
		socket.SetReadTimeout(c.conn.Config.Heartbeat * 3 / 2)
		c.channel, err = c.conn.Channel()
	} else if e, ok := errors.AsType[*amqp091.Error](err); ok && e.Code == amqp091.FrameError && broker.TLS == nil {
		err = fmt.Errorf("the answer is not AMQP 0-9-1, as from a port that needs amqps://: %w", err)
	}
	return err
}

// explain marks the errors that one message can cause, for the Exporter.
func explain(e *amqp091.Error) error {
	switch e.Code {
	case amqp091.PreconditionFailed, amqp091.ContentTooLarge:
		return bridge.Refused(e)
	case amqp091.FrameError, amqp091.InternalError, amqp091.AccessRefused: // rights may depend on the key
		return bridge.MaybeRefused(e)
	}
	return e
}

// check fails unless the broker has an address.
func (c *client) check(address string) error {
	if queue, isQueue := strings.CutPrefix(address, queuePrefix); isQueue {
		_, err := c.channel.QueueDeclarePassive(queue, false, false, false, false, nil)
		return err
	}
	return c.channel.ExchangeDeclarePassive(strings.TrimPrefix(address, exchangePrefix), amqp091.ExchangeDirect, false, false, false, false, nil)
}

func (c *client) export(ctx context.Context, l *bridge.Link, e *bridge.Exporter) error {
	if err := cmp.Or(c.check(e.To), c.channel.Confirm(false)); err != nil {
		return err
	}
	// A return comes before its confirmation. The library drops one that finds no
	// room here, so there is room for a whole batch.
	returns := c.channel.NotifyReturn(make(chan amqp091.Return, bridge.Window))
	c.watchAlarms(l)
	l.Up()
	return l.Export(ctx, e, func(ctx context.Context, batch []*bridge.Parcel) error {
		return c.publish(ctx, &e.Out, batch, returns)
	})
}

// watchAlarms keeps l informed of whether the broker has blocked the connection. A broker
// blocks a connection that publishes during an alarm.
func (c *client) watchAlarms(l *bridge.Link) {
	changes := c.conn.NotifyBlocked(make(chan amqp091.Blocking, 1))
	c.running.Go(func() {
		for change := range changes {
			if change.Active {
				l.Blocked(fmt.Errorf("an alarm at the broker has blocked the connection: %.200q", change.Reason))
			} else {
				l.Blocked(nil)
			}
		}
	})
}

// A flight is a parcel that has been published.
type flight struct {
	*bridge.Parcel
	key          string
	confirmation *amqp091.DeferredConfirmation
}

func (c *client) publish(ctx context.Context, route *gateway.Out, batch []*bridge.Parcel, returns <-chan amqp091.Return) error {
	var flights []flight
	var failure error
	for _, p := range batch {
		f := flight{Parcel: p}
		var exchange string
		var out amqp091.Publishing
		exchange, f.key = target(route, p.Message)
		out, p.Unfit = publishing(p.Message, f.key, c.conn.Config.FrameSize)
		if p.Unfit != nil {
			continue
		}
		f.confirmation, failure = c.channel.PublishWithDeferredConfirm(exchange, f.key, true, false, out)
		if failure != nil {
			break
		}
		flights = append(flights, f)
	}
	for _, f := range flights {
		f.Confirmed = f.confirmation.Wait()
		if !f.Confirmed { // a closed channel ends the wait too
			failure = cmp.Or(failure, errors.New("the broker has not taken a message: a queue may be full"))
		}
	}
	for len(returns) > 0 {
		r := <-returns
		failure = cmp.Or(failure, c.takeBack(route, flights, &r))
	}
	if failure != nil && c.channel.IsClosed() {
		<-ctx.Done() // ctx will have the cause
	}
	return failure
}

// takeBack undoes the confirmation of a message that no queue took. A return identifies its
// message only by id and key, so every message of the batch with the same id and key loses its
// confirmation.
func (c *client) takeBack(route *gateway.Out, flights []flight, r *amqp091.Return) (gone error) {
	for _, f := range flights {
		if f.ID != r.MessageId || f.key != r.RoutingKey {
			continue
		}
		f.Confirmed = false
		if strings.HasPrefix(route.To, queuePrefix) {
			gone = fmt.Errorf("the broker no longer has %s", route.To)
		} else {
			f.Unfit = fmt.Errorf("no binding of the broker's %s takes the key %q", route.To, f.key)
		}
	}
	return gone
}

// notAStream are arguments for a consumer that only a RabbitMQ stream refuses. RabbitMQ
// accepts a priority for any other queue, and zero is the default priority.
var notAStream = amqp091.Table{"x-priority": int32(0)}

func (c *client) consume(ctx context.Context, l *bridge.Link, im *bridge.Importer, route gateway.In) error {
	defer im.Leave()
	if err := c.check(route.From); err != nil {
		return err
	}
	prefetch, err := im.AwaitRoom(ctx, route.To)
	if err != nil {
		return err
	}
	if err := c.channel.Qos(prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := c.channel.Consume(strings.TrimPrefix(route.From, queuePrefix), "skein", false, false, false, false, notAStream)
	if e, ok := errors.AsType[*amqp091.Error](err); ok && e.Code == amqp091.PreconditionFailed && strings.Contains(e.Reason, "invalid arg 'x-priority'") {
		return bridge.StreamRefusal(route.From)
	} else if err != nil {
		return err
	}
	l.Up()
	for {
		select {
		case d, open := <-deliveries:
			switch {
			case open:
				im.Add(ctx, arrival(&d, route.To))
			case c.channel.IsClosed():
				deliveries = nil // ctx will have the cause
			default:
				return fmt.Errorf("the broker has cancelled the consumer of %s", route.From)
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

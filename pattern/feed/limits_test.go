package feed_test

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/pattern/feed"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

func TestPastMaxTopicsOnlyNewTopicsAreRefused(t *testing.T) {
	ctx := t.Context()
	p, addr := publish(t, feed.Config{MaxTopics: 2}, map[string]int{"a": 1, "b": 2})
	err := p.Set(ctx, "c", 3)
	require.ErrorIs(t, err, socket.ErrLimit)
	assert.ErrorContains(t, err, "its 2 topics of MaxTopics")
	require.NoError(t, p.Set(ctx, "b", 4))
	require.NoError(t, p.Delete(ctx, "a"))
	require.NoError(t, p.Set(ctx, "d", 5))
	expect(t, follow(t, numbers, addr, defaults, ""), set("b", 4), set("d", 5), synced)
}

func TestPastALimitOfSizeATopicStaysAsItWas(t *testing.T) {
	ctx, texts, long := t.Context(), feed.Feed[string]{Name: "texts"}, strings.Repeat("x", 600)
	p, addr := publishAt(t, texts, anyInproc, feed.Config{MaxBytes: 1000, Socket: socket.Config{MaxMessageSize: 700}}, map[string]string{"a": long, "b": "short"})
	for value, limit := range map[string]string{long: "MaxBytes is 1000", long + long: "MaxMessageSize is 700"} {
		err := p.Set(ctx, "b", value)
		require.ErrorIs(t, err, socket.ErrLimit)
		assert.ErrorContains(t, err, limit)
	}
	assert.Equal(t, "short", recv(t, follow(t, texts, addr, defaults, "b")).Value)

	require.NoError(t, p.Set(ctx, "a", long))
	require.NoError(t, p.Set(ctx, "a", ""))
	require.NoError(t, p.Set(ctx, "b", long))
	require.NoError(t, p.Delete(ctx, "b"))
	require.NoError(t, p.Set(ctx, "c", long))
}

func TestATopicThatCanBeSetCanBeDeleted(t *testing.T) {
	p, _ := publish(t, feed.Config{Socket: socket.Config{MaxMessageSize: 100}}, nil)
	topic := strings.Repeat("x", 100)
	for p.Set(t.Context(), topic, 1) != nil {
		topic = topic[1:]
	}
	assert.NoError(t, p.Delete(t.Context(), topic))
}

func TestASubscriberNeverCallsAPartialCopyComplete(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		p, addr := publish(t, defaults, numbered(3))
		s := follow(t, numbers, addr, feed.Config{MaxTopics: 1}, "")
		expect(t, s, set(topicOf(0), 0), set(topicOf(1), 1))
		for range 2 {
			assert.ErrorContains(t, expectGap(t, s, socket.ErrLimit), "MaxTopics")
		}
		require.NoError(t, p.Delete(t.Context(), topicOf(2)))
		expect(t, s, synced)
	})
}

func TestASubscriberRefusesAnotherFeed(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, letters := publishAt(t, feed.Feed[int]{Name: "letters"}, anyInproc, defaults, nil)
		_, encoded := publishAt(t, feed.Feed[int]{Name: "numbers", Codec: &feed.Codec{Name: "json", Marshal: json.Marshal, Unmarshal: json.Unmarshal}}, anyInproc, defaults, nil)
		pub := keep(t, pattern.NewPub(socket.Config{}))
		plain, err := pub.Bind(anyInproc)
		require.NoError(t, err)

		rep, err := keep(t, pattern.NewRep(socket.Config{})).Bind(anyInproc)
		require.NoError(t, err)

		var s *feed.Subscriber[int]
		for _, c := range []struct{ addr, cause string }{
			{letters, `publishes the feed "letters", and not "numbers"`},
			{encoded, `publishes with the codec "json", and not "msgpack"`},
			{rep, `is a "REP" socket`},
			{plain, "is a plain PUB socket"},
		} {
			s = follow(t, numbers, c.addr, defaults, "")
			time.Sleep(time.Minute) // the refusal keeps, and no more dials are made meanwhile
			_, err := s.Recv(t.Context())
			require.ErrorIs(t, err, socket.ErrIncompatible)
			assert.ErrorContains(t, err, c.cause)
		}

		time.Sleep(time.Minute) // it dials again, and is refused again
		require.NoError(t, pub.Close())
		publishAt(t, numbers, plain, defaults, map[string]int{"a": 1})
		_, err = s.Recv(t.Context())
		require.ErrorIs(t, err, socket.ErrIncompatible)
		expect(t, s, set("a", 1), synced)
	})
}

func TestASubscriberThatIsRejectedIsToldAtOnce(t *testing.T) {
	_, addr := publish(t, feed.Config{Socket: socket.Config{
		Authorize: func(context.Context, security.Client) (string, error) { return "", errors.New("not you") },
	}}, nil)
	_, err := follow(t, numbers, addr, defaults, "").Recv(t.Context())
	assert.ErrorIs(t, err, socket.ErrRejected)
}

func TestARecvThatTimesOutNamesAForgottenCall(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, addr := publish(t, defaults, nil)
		s := keep(t, numbers.NewSubscriber(defaults))
		_, err := s.Recv(within(t, time.Second))
		assert.ErrorContains(t, err, "call Connect")
		require.NoError(t, s.Connect(addr))
		_, err = s.Recv(within(t, time.Second))
		assert.ErrorContains(t, err, "call Subscribe")
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestAValueOfAnotherTypeIsAnErrorForItsUpdateAlone(t *testing.T) {
	_, addr := publishAt(t, feed.Feed[any]{Name: "numbers"}, anyInproc, defaults, map[string]any{"a": "one", "b": 2})
	s := follow(t, numbers, addr, defaults, "")
	next, stop := iter.Pull2(s.Updates(patient(t)))
	defer stop()
	_, err, _ := next()
	var bad *feed.ValueError
	require.ErrorAs(t, err, &bad)
	assert.ErrorContains(t, err, `bad value for the topic "a"`)
	u, _, _ := next()
	assert.Equal(t, set("b", 2), u)

	m, err := codec.Unmarshal(bad.Envelope)
	require.NoError(t, err)
	text, err := codec.DecodeObject[string](m)
	require.NoError(t, err)
	assert.Equal(t, "one", text)
}

func TestAValueThatCannotBeEncodedIsRefused(t *testing.T) {
	p := keep(t, feed.Feed[any]{Name: "anything"}.NewPublisher(defaults))
	assert.ErrorContains(t, p.Set(t.Context(), "a", make(chan int)), `bad value for the topic "a"`)
}

func TestABadFeedOrConfigIsNamed(t *testing.T) {
	for cause, c := range map[string]struct {
		feed feed.Feed[int]
		cfg  feed.Config
	}{
		"a Feed needs a Name":      {feed.Feed[int]{}, defaults},
		"may have 255 bytes":       {feed.Feed[int]{Name: strings.Repeat("x", 256)}, defaults},
		"a Codec needs a Name":     {feed.Feed[int]{Name: "x", Codec: &feed.Codec{Name: "json"}}, defaults},
		"bad Config.MaxTopics":     {numbers, feed.Config{MaxTopics: -1}},
		"bad Config.MaxLag":        {numbers, feed.Config{MaxLag: -1}},
		"bad Config.MaxBytes":      {numbers, feed.Config{MaxBytes: -1}},
		"bad Config.QueueMessages": {numbers, feed.Config{Socket: socket.Config{QueueMessages: -1}}},
	} {
		p := keep(t, c.feed.NewPublisher(c.cfg))
		_, err := p.Bind(anyInproc)
		assert.ErrorContains(t, err, cause)
		assert.ErrorContains(t, p.Set(t.Context(), "a", 1), cause)
		assert.ErrorContains(t, p.Delete(t.Context(), "a"), cause)
		s := keep(t, c.feed.NewSubscriber(c.cfg))
		assert.ErrorContains(t, s.Connect("inproc://a"), cause)
		_, err = s.Recv(t.Context())
		assert.ErrorContains(t, err, cause)
	}
}

func TestCloseEndsARecv(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, addr := publish(t, defaults, nil)
		s := follow(t, numbers, addr, defaults)
		done := make(chan error)
		go func() {
			_, err := s.Recv(t.Context())
			done <- err
		}()
		synctest.Wait()
		require.NoError(t, s.Close())
		assert.ErrorIs(t, <-done, net.ErrClosed)
		assert.ErrorIs(t, s.Subscribe("a"), net.ErrClosed)
		assert.ErrorIs(t, s.Unsubscribe("a"), net.ErrClosed)
	})
}

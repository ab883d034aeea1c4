package rpc

// This file is how either side of a call sends and receives the items of a stream.

import (
	"context"
	"errors"
	"sync"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/callwire"
	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/internal/typed"
)

// A sender sends items. Its errors are an [*Error] or a hook's.
type sender[T any] struct {
	stream  *engine.Stream
	codec   *Codec
	hooks   *hooks
	badItem Code // for an item that cannot be encoded

	mu     sync.Mutex // keeps the parts of one item together
	item   T          // being encoded; a field, so that no item is moved to the heap
	head   codec.Message
	buffer []byte
	err    error // the first error: no item may follow a missing one
}

func (s *sender[T]) send(ctx context.Context, item T) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		var zero T
		s.item = item
		s.err = s.sendItem(ctx)
		s.item = zero
	}
	return s.err
}

func (s *sender[T]) sendItem(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return fromEngine(err)
	}
	if err := sending(s.hooks, &s.item); err != nil {
		return err
	}
	envelope, err := typed.Encode(s.buffer[:0], s.codec.Marshal, &s.head, &s.item)
	if err != nil {
		return Errorf(s.badItem, "bad item: %w", err)
	}
	if cap(envelope) <= maxBuffer {
		s.buffer = envelope
	}
	return sendEnvelope(ctx, s.stream, envelope)
}

// close makes any later send fail, and returns the error of an earlier one.
func (s *sender[T]) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.err
	if err == nil {
		s.err = Errorf(Canceled, "send was called after the function that it was given to had returned")
	}
	return err
}

func sendEnvelope(ctx context.Context, stream *engine.Stream, envelope []byte) error {
	switch err := stream.Send(ctx, envelope); {
	case err == nil:
		return nil
	case errors.Is(err, engine.ErrReplied):
		return Errorf(Canceled, "the server has ended the call")
	default:
		return fromEngine(err)
	}
}

// endItem is the item with which a caller ends its stream.
var endItem, _ = codec.Marshal(&codec.Message{Type: callwire.TypeEnd}) // nothing in it can be wrong

// errEndItem is the proper end of a caller's stream, and has no place in a server's.
var errEndItem = Errorf(Internal, "bad item: only a caller ends its stream with an item")

// A receiver receives items. Its errors are an [*Error], a hook's, errEndItem or
// engine.ErrReplied.
type receiver[T any] struct {
	stream  *engine.Stream
	codec   *Codec
	hooks   *hooks
	badItem Code // for an item that cannot be decoded

	envelope codec.Message
}

// receive sets *item to the next one. After an error, *item is not to be used.
func (r *receiver[T]) receive(ctx context.Context, item *T) error {
	if err := ctx.Err(); err != nil {
		return fromEngine(err)
	}
	data, err := r.stream.Recv(ctx)
	if err != nil {
		if errors.Is(err, engine.ErrReplied) {
			return err
		}
		return fromEngine(err)
	}
	if err := codec.UnmarshalInPlace(data, &r.envelope); err != nil {
		return Errorf(r.badItem, "bad item: %w", err)
	}
	if r.envelope.Type == callwire.TypeEnd {
		return errEndItem
	}
	err = typed.Decode(r.codec.Unmarshal, &r.envelope, item)
	if len(data) > maxKeptEnvelope {
		r.envelope = codec.Message{} // otherwise a quiet stream would keep its last large item
	}
	if err != nil {
		return Errorf(r.badItem, "bad item: %w", err)
	}
	return receiving(r.hooks, item)
}
